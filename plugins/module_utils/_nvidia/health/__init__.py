"""Checks the health of GPUs."""
