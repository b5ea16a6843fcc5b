---
argument_specs:
  main:
    short_description: Deploy an Amazon ECS cluster of GPU instances
    description:
      - Makes one CloudFormation stack, from the network to the services.
    options:
      ecs_gpu_cluster_name:
        description: The name of the cluster and of its stack. Required.
        type: str
        default: ""
      ecs_gpu_cluster_state:
        description: V(absent) removes all of it, logs included.
        type: str
        choices: [present, absent]
        default: present
      ecs_gpu_cluster_instance_type:
        description: A type with a GPU.
        type: str
        default: g4dn.xlarge
      ecs_gpu_cluster_image:
        description: V(al2023), V(al2), an image's id, or an SSM parameter. It is looked up once, and kept until this value changes.
        type: str
        default: al2023
      ecs_gpu_cluster_min_size:
        description: Instances that always run. V(0) scales from zero.
        type: int
        default: 0
      ecs_gpu_cluster_max_size:
        description: The most instances.
        type: int
        default: 10
      ecs_gpu_cluster_disk_gib:
        description: The size of each one's encrypted disk.
        type: int
        default: 100
      ecs_gpu_cluster_subnets:
        description: Subnets with a way out. Unset, the stack makes a VPC with two public ones.
        type: list
        elements: str
        default: []
      ecs_gpu_cluster_reservation_id:
        description: An active capacity reservation or block to run in.
        type: str
        default: ""
      ecs_gpu_cluster_gpu_sharing:
        description: As in the role ecs_agent. Unset, the image stays as it is.
        type: str
        choices: ["", none, mps, default_runtime]
        default: ""
      ecs_gpu_cluster_reserved_memory:
        description: As in the role ecs_agent.
        type: raw
      ecs_gpu_cluster_attributes:
        description: As in the role ecs_agent.
        type: raw
      ecs_gpu_cluster_settings:
        description: As in the role ecs_agent, but no secrets.
        type: dict
        default: {}
      ecs_gpu_cluster_tasks:
        description: The services, each with C(name), C(count), and C(task_definition) or C(task_definition_file).
          Unset, two tasks run nvidia-smi. V([]) runs none.
        type: raw
      ecs_gpu_cluster_log_retention_days:
        description: How long the logs of tasks are kept.
        type: int
        default: 30
      ecs_gpu_cluster_allow_terminate:
        description: Remove the cluster although tasks run that are not the stack's own.
        type: bool
        default: false
      ecs_gpu_cluster_wait_timeout:
        description: Seconds to wait for CloudFormation.
        type: int
        default: 3600
      ecs_gpu_cluster_region:
        description: Unset, it is the environment's or the profile's.
        type: str
        default: ""
      ecs_gpu_cluster_profile:
        description: A profile in the AWS config files.
        type: str
        default: ""
