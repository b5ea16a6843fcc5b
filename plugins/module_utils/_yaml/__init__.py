"""Edits of YAML files that leave the rest of the text alone."""
