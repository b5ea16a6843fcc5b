---
argument_specs:
  main:
    short_description: Set up the Amazon ECS agent for GPUs
    description:
      - Installs the agent where there is none, sets its options and GPU sharing, and waits until it has registered every GPU.
    options:
      ecs_agent_cluster:
        description: Its name or ARN. Required, unless the host has one already.
        type: str
        default: ""
      ecs_agent_gpu_support:
        description: Whether the agent registers GPUs.
        type: bool
        default: true
      ecs_agent_gpu_sharing:
        description: V(mps), V(default_runtime), or V(none) to switch both off. Unset keeps what the host has.
        type: str
        choices: ["", none, mps, default_runtime]
        default: ""
      ecs_agent_runtime:
        description: The Docker runtime of containers that get a GPU. Unset keeps the host's, by default nvidia.
        type: str
        default: ""
      ecs_agent_reserved_memory:
        description: MiB that tasks may not take. Unset keeps the host's.
        type: raw
      ecs_agent_attributes:
        description: A mapping of up to 10 custom attributes. Unset keeps the host's.
        type: raw
      ecs_agent_settings:
        description: Any other keys of ecs.config. Null removes one.
        type: dict
        default: {}
      ecs_agent_version:
        description: The agent to install. One that is there is kept.
        type: str
        default: "1.108.3"
      ecs_agent_repo_url:
        description: Where its packages and their signatures are. Every region has such a bucket.
        type: str
        default: https://s3.us-east-1.amazonaws.com/amazon-ecs-agent-us-east-1
      ecs_agent_key_url:
        description: The signing key.
        type: str
        default: https://raw.githubusercontent.com/aws/amazon-ecs-agent/master/scripts/amazon-ecs-agent.gpg
      ecs_agent_repo_fingerprint:
        description: The fingerprint that the key must have. Unset, it is Amazon's.
        type: str
        default: ""
      ecs_agent_allow_reregister:
        description: A host with no task may leave its registration, if a setting needs a new one.
        type: bool
        default: false
      ecs_agent_allow_restart:
        description: Docker may restart, and the MPS daemon stop, under running containers.
        type: bool
        default: false
      ecs_agent_wait_timeout:
        description: Seconds to wait for the registration.
        type: int
        default: 300
