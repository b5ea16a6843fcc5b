"""The Docker daemon, its config and its runtimes."""
