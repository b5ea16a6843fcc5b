"""AWS ParallelCluster: stacks, fleets, configs and updates."""
