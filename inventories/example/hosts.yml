---
# Copy this folder and put in your own hosts. Ansible needs SSH and sudo on each, the controller too.
all:
  children:
    slurm_controller:
      hosts:
        head01:
    gpu_nodes:
      hosts:
        # Outside these two groups, a host gets the driver and Docker only.
        workstation01:
      children:
        slurm_nodes:
          hosts:
            gpu[01:04]:
        ecs_nodes:
          hosts:
            infer01:
          vars:
            ecs_agent_cluster: inference
