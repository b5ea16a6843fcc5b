---
# The driver and toolkit roles on their own, on one node with stand-in packages.
scenario:
  test_sequence: [create, converge, idempotence, verify, destroy]
