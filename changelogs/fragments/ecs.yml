---
bugfixes:
  - The IAM guide has whole policies. The former advice put the condition ``ecs:cluster`` on actions that lack that key,
    so AWS would deny them.
  - deploy_ecs_cluster - a first deploy that fails no longer leaves its instances billed under a rollback that hangs, and
    shows why its tasks stopped. ``state=absent`` ends a create, its rollback or an update instead of waiting.
  - deploy_ecs_cluster - shows a failed scaling activity, and ends a first deploy at once if the account's quota is 0.
    Allow ``autoscaling:DescribeScalingActivities`` and ``cloudformation:CancelUpdateStack`` for this.
  - resume_nodes, upgrade_driver - an ECS instance that Auto Scaling does not take out of Standby stays drained and fails
    the run. It was a warning.
  - ecs_agent, ecs_agent_config - a task's label is no longer read from ``agent.db`` as the host's cluster.
  - ecs_task_fit_info - counts the network interfaces of ``awsvpc`` tasks and ``containerPortRange``, and reads a GPU
    requirement whose type is ``gpu``.
  - deploy_ecs_cluster, check_task_fit - ``-vvv`` no longer prints the passwords in the settings, or a task's environment.
  - ecs_agent, ecs_agent_config - on ansible-core 2.22, a setting such as ``nvidia`` no longer turns that word into
    ``$REDACTED$`` for the rest of the run.
minor_changes:
  - deploy_ecs_cluster, ecs_task_fit_info - a task definition may be YAML or Terraform's list of containers, and may have
    sizes such as ``1024.0``.
  - ecs_task_fit_info - the options ``eni_trunking`` and ``host.network_interfaces``.
