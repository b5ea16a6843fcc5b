"""Packages on systems that use dnf."""
