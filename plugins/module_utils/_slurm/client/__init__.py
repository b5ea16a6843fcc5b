"""Reads and changes a running cluster through scontrol and squeue."""
