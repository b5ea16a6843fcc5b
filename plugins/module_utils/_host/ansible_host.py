"""The Host of a module, which uses Ansible's helpers for SELinux labels and downloads."""

from __future__ import annotations

from functools import partial
from http.client import HTTPException
from typing import Any

from .errors import FleetError
from .host import Host


def _fetch(url: str) -> bytes:
    # It takes long to load, and most runs download nothing.
    from ansible.module_utils.urls import open_url

    try:
        with open_url(url, timeout=60) as response:
            return bytes(response.read())
    except (OSError, HTTPException) as error:
        raise FleetError(f"Cannot download {url}: {error}.") from error


def host_of(module: Any) -> Host:
    return Host(label=partial(module.set_default_selinux_context, changed=False), fetch=_fetch)
