"""Amazon ECS: the agent on a host, container instances and tasks."""
