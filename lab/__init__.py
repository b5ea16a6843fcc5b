"""Simulated GPU hosts in Docker, for the demo and the tests. Standard library only."""
