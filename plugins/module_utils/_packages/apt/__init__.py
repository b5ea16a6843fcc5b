"""Packages on Debian and Ubuntu."""
