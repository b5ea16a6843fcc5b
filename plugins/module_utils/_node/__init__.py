"""What a GPU node should have: the list of components, their planners, and the executor of their plans."""
