"""Errors whose message is written for the user."""

from __future__ import annotations


class FleetError(Exception):
    """Something went wrong on the host."""


class Refusal(FleetError):
    """The request cannot be met, and nothing was changed."""


class Occupied(FleetError):
    """The host has work, or may have. The operation waits, and has not failed."""
