---
# The newest CUDA that your work uses. The driver follows from this and from each host's cards.
nvidia_driver_cuda_version: "12.4"

# Set this to give hosts that are installed months apart the same driver.
# nvidia_driver_version: "580.95.05"

slurm_node_controller: head01
