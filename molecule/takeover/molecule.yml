---
# The checkout takes over nodes that release 1.2.0 set up, drained and left half upgraded. The tests run both.
scenario:
  test_sequence: [destroy, create, verify, destroy]
