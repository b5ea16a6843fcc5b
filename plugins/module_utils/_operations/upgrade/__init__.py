"""The upgrade of one node's driver and container toolkit, and the way back from it."""
