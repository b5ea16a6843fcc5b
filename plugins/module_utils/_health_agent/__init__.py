"""The command gpufleet-health, which runs on a node and drains it when a GPU fails."""
