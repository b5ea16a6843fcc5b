"""The simulated GPU. Runs on a node, and fills the paths that a real driver fills."""
