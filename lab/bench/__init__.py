"""`make bench`: the collection's costs, each as a ratio to a baseline taken in the same run."""
