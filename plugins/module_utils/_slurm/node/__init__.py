"""Registers a host as a Slurm node."""
