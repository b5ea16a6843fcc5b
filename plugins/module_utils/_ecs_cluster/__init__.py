"""The CloudFormation stack of an ECS GPU cluster."""
