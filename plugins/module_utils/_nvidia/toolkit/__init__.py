"""NVIDIA's container toolkit and its CDI specs."""
