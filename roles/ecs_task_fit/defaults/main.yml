---
ecs_task_fit_file: ""
ecs_task_fit_instance_type: ""
ecs_task_fit_cluster: ""
ecs_task_fit_host: {}
ecs_task_fit_count: ""
ecs_task_fit_gpu_sharing: ""
ecs_task_fit_reserved_memory: 0
ecs_task_fit_eni_trunking: ""
ecs_task_fit_region: ""
ecs_task_fit_profile: ""
