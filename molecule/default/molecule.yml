---
# site on a controller and two GPU nodes, then drift, busy nodes and refusals.
scenario:
  test_sequence: [destroy, create, prepare, converge, idempotence, verify, destroy]
