"""Calls to AWS, with errors written for users."""
