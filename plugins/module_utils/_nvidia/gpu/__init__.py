"""Reads a host's GPUs and their fabric."""
