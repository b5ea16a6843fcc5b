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
