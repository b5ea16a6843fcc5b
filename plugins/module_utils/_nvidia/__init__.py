"""NVIDIA's GPUs and software."""
