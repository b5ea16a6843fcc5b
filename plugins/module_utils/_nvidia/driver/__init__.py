"""Chooses, installs and loads the driver."""
