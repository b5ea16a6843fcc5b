---
argument_specs:
  main:
    short_description: Print how many copies of an Amazon ECS task fit
    description:
      - Asks ecs_task_fit_info about a file.
    options:
      ecs_task_fit_file:
        description: The task definition, in JSON or YAML. Required. A relative path starts where ansible-playbook was run.
        type: str
        default: ""
      ecs_task_fit_instance_type:
        description: Ask about an empty instance of this type.
        type: str
        default: ""
      ecs_task_fit_cluster:
        description: Or about what this cluster has left.
        type: str
        default: ""
      ecs_task_fit_host:
        description: Or about a host with this C(cpu), C(memory_mib), C(gpus), C(gpu_memory_mib) and
          C(network_interfaces), which asks AWS nothing.
        type: dict
        default: {}
      ecs_task_fit_count:
        description: How many copies are wanted. If they do not fit, the playbook fails.
        type: raw
        default: ""
      ecs_task_fit_gpu_sharing:
        description: How the host shares GPUs.
        type: str
        choices: ["", none, mps, default_runtime]
        default: ""
      ecs_task_fit_reserved_memory:
        description: MiB that the agent holds back, with an instance type.
        type: int
        default: 0
      ecs_task_fit_eni_trunking:
        description: Whether an instance of the type gets a trunk interface. Unset, it is the account's setting.
        type: raw
        default: ""
      ecs_task_fit_region:
        description: Unset, it is the environment's or the profile's.
        type: str
        default: ""
      ecs_task_fit_profile:
        description: A profile in the AWS config files.
        type: str
        default: ""
