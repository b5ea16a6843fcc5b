---
# A Capacity Block from search to release, on the lab's cloud, with real Slurm on the head node.
scenario:
  test_sequence: [destroy, create, converge, idempotence, verify, destroy]
