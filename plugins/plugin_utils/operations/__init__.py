"""The controller's side of each operation: what its nodes are told, and how their answers read."""
