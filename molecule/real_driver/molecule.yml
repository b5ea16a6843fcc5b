---
# Debian's real NVIDIA packages, built by DKMS and never loaded.
scenario:
  test_sequence: [create, prepare, converge, idempotence, verify, destroy]
