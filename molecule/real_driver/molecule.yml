---
# Debian's real NVIDIA packages, built by DKMS and never loaded.
scenario:
  test_sequence: [destroy, create, prepare, converge, idempotence, verify, destroy]
