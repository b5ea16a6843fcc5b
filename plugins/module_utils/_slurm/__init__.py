"""Slurm: its config syntax, its commands, a node's side and the controller's."""
