"""Slurm and ECS behind one interface for draining and resuming nodes."""
