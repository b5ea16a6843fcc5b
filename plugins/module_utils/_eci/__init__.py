"""GPU workloads on Alibaba Cloud's elastic container instances."""
