---
# The driver and toolkit roles on their own, on one node with fake packages.
scenario:
  test_sequence: [destroy, create, converge, idempotence, verify, destroy]
