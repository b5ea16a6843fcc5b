"""What a rolling playbook does on one empty node."""
