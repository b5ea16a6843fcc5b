#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: slurm_partition
short_description: Open, close and deactivate Slurm partitions without losing a job
version_added: 1.1.0
description:
  - Runs as root, on any host where C(scontrol) works. The partitions must exist.
  - Slurm forgets these changes at a reconfigure or a restart, unless C(ReconfigFlags) keeps them. ParallelCluster keeps
    the state and not the limits, which belong in the queue's C(CustomSlurmSettings).
author: gpufleet (@gpufleet)
extends_documentation_fragment: gpufleet.cluster.attributes.check_and_diff
options:
  name:
    description: The partitions. With O(state=reopened), the default is all that were closed from this host.
    type: list
    elements: str
  state:
    description:
      - V(up), V(down), V(drain) and V(inactive) are Slurm's states.
      - V(closed) starts no more jobs but still queues them, and notes the former state in C(/var/lib/gpufleet).
        V(reopened) puts that back, so a partition that someone else had closed stays closed. On
        ParallelCluster, V(closed) also closes the other partitions that have some of its nodes.
      - Without O(name), V(reopened) warns of a partition that a capacity playbook closed for an update, and leaves it
        closed, since its nodes may be about to go.
      - ParallelCluster terminates the nodes of an V(inactive) partition. There it is refused under running jobs,
        unless O(wait) or O(allow_terminate) is set.
    type: str
    choices: [up, down, drain, inactive, closed, reopened]
  default_time:
    description: The time limit of a job that names none, as Slurm writes it, in quotes.
    type: raw
  max_time:
    description: The longest time limit, or V(UNLIMITED).
    type: raw
  allow_terminate:
    description: On ParallelCluster, deactivate a partition although jobs run on its nodes.
    type: bool
    default: false
  wait:
    description: With V(closed) and V(inactive), close the partitions and wait until they run no job. When the time runs
      out the task fails and names the jobs, and the partitions stay closed.
    type: bool
    default: false
  wait_timeout:
    description: Seconds to wait.
    type: int
    default: 600
attributes:
  check_mode:
    description: Reports what would change, and does not wait.
  diff_mode:
    description: Shows each changed partition.
"""

EXAMPLES = r"""
- name: Let the jobs in train finish, and then deactivate it
  gpufleet.cluster.slurm_partition:
    name: train
    state: inactive
    wait: true
    wait_timeout: 86400
"""

RETURN = r"""
partitions:
  description: The partitions afterwards, each with C(name), C(state), C(nodes), C(default_time) and C(max_time).
  returned: success
  type: list
  elements: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host import times
from ..module_utils._host.ansible_host import host_of
from ..module_utils._host.report import reporting
from ..module_utils._slurm.client import partitions
from ..module_utils._slurm.client.partitions import PartitionRequest


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "name": {"type": "list", "elements": "str"},
            "state": {"type": "str", "choices": ["up", "down", "drain", "inactive", "closed", "reopened"]},
            "default_time": {"type": "raw"},
            "max_time": {"type": "raw"},
            "allow_terminate": {"type": "bool", "default": False},
            "wait": {"type": "bool", "default": False},
            "wait_timeout": {"type": "int", "default": 600},
        },
        supports_check_mode=True,
    )
    host, params = host_of(module), module.params
    with reporting(module) as report:
        given = [key for key in partitions.LIMITS if params[key] is not None]
        limits = {key: times.limit_text(times.limit_minutes(params[key], key)) for key in given}
        timeout = params["wait_timeout"] if params["wait"] else None
        request = PartitionRequest(params["name"], params["state"], limits, params["allow_terminate"], timeout)
        partitions.ensure(host, request, report)


if __name__ == "__main__":
    main()
