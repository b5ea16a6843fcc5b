"""Reads and edits the config on the Slurm controller."""
