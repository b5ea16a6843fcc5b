---
ecs_agent_cluster: ""
ecs_agent_gpu_support: true
ecs_agent_gpu_sharing: ""
ecs_agent_runtime: ""
ecs_agent_reserved_memory: null
ecs_agent_attributes: null
ecs_agent_settings: {}
ecs_agent_version: "1.108.3"
ecs_agent_repo_url: https://s3.us-east-1.amazonaws.com/amazon-ecs-agent-us-east-1
ecs_agent_key_url: https://raw.githubusercontent.com/aws/amazon-ecs-agent/master/scripts/amazon-ecs-agent.gpg
ecs_agent_repo_fingerprint: ""
ecs_agent_allow_reregister: false
ecs_agent_allow_restart: false
ecs_agent_wait_timeout: 300
