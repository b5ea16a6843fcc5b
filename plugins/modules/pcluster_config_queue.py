#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: pcluster_config_queue
short_description: Point a queue in a ParallelCluster config file at a block, a reservation, on-demand or spot
version_added: 1.1.0
description:
  - Edits the file in place, and asks AWS nothing. An option that is left out stays as it is, and so does every line
    that need not change. An alias that would carry the edit into another queue is written out first.
  - A queue or compute resource that is not there is added. A new queue copies the network, roles, image, storage and
    custom actions of O(like_queue).
  - It also makes the changes that follow from the capacity type. The collection's C(docs/parallelcluster.md) lists
    them.
  - Needs ruamel.yaml. The file must be UTF-8, at most 1 MiB, and nested at most 40 deep.
author: gpufleet (@gpufleet)
extends_documentation_fragment: gpufleet.cluster.attributes.check_and_diff
options:
  config_file:
    description: The file.
    type: path
    required: true
  queue:
    description: The queue's name. Required, unless only O(queue_update_strategy) is set.
    type: str
  compute_resource:
    description: Required to give a reservation, a type or a count to a queue that has several.
    type: str
  state:
    description: V(absent) removes the compute resource, or without one the queue. A queue goes with its last compute
      resource.
    type: str
    choices: [present, absent]
    default: present
  capacity_type:
    description:
      - V(capacity_block), V(ondemand) or V(spot), in any letter case. It is the whole queue's.
      - V(ondemand) and V(spot) without O(reservation_id) remove the reservation.
    type: str
  reservation_id:
    description: A block, or with O(capacity_type=ondemand) an on-demand reservation. Needs O(capacity_type).
    type: str
  instance_type:
    description: Required for a new compute resource, and where the file does not name exactly one.
    type: str
  count:
    description: C(MaxCount), and on a block also C(MinCount). Required for a new compute resource.
    type: int
  min_count:
    description: C(MinCount), the nodes that are always on. It becomes 0 when a queue leaves a block.
    type: int
  efa:
    description: Whether nodes get the Elastic Fabric Adapter.
    type: bool
  custom_ami:
    description: The queue's image.
    type: str
  gpu_health_checks:
    description: Whether ParallelCluster checks the GPUs before each job.
    type: bool
  default_time:
    description: The time limit of a job that names none, as Slurm writes it, in quotes.
    type: raw
  subnet_id:
    description: The queue's one subnet. A reservation must be in its zone.
    type: str
  like_queue:
    description: The queue that a new one is made after. The default is the first.
    type: str
  queue_update_strategy:
    description: The cluster's C(QueueUpdateStrategy), which is V(drain), V(terminate) or V(compute_fleet_stop), in
      any letter case.
    type: str
attributes:
  diff_mode:
    description: Shows the lines.
"""

EXAMPLES = r"""
- name: Add a queue on a block
  gpufleet.cluster.pcluster_config_queue:
    config_file: research.yaml
    queue: train
    capacity_type: capacity_block
    reservation_id: cr-0123456789abcdef0
    instance_type: p5.48xlarge
    count: 4
    efa: true

- name: Move it to spot
  gpufleet.cluster.pcluster_config_queue:
    config_file: research.yaml
    queue: train
    capacity_type: spot
"""

RETURN = r"""
config_file:
  description: The file that was edited.
  returned: success
  type: str
"""

from ..module_utils._host.errors import Refusal
from ..module_utils._host.module import request_of, running
from ..module_utils._pcluster import config, queue_edit

ARGUMENTS = {
    "config_file": {"type": "path", "required": True},
    "queue": {"type": "str"},
    "compute_resource": {"type": "str"},
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    "capacity_type": {"type": "str"},
    "reservation_id": {"type": "str"},
    "instance_type": {"type": "str"},
    "count": {"type": "int"},
    "min_count": {"type": "int"},
    "efa": {"type": "bool"},
    "custom_ami": {"type": "str"},
    "gpu_health_checks": {"type": "bool"},
    "default_time": {"type": "raw"},
    "subnet_id": {"type": "str"},
    "like_queue": {"type": "str"},
    "queue_update_strategy": {"type": "str"},
}


def main() -> None:
    with running(ARGUMENTS) as (params, report):
        edit = request_of(queue_edit.QueueEdit, params)
        strategy = params["queue_update_strategy"]
        if not edit.queue and (not strategy or params["state"] == "absent" or edit != queue_edit.QueueEdit(edit.queue)):
            raise Refusal("queue is required, unless only queue_update_strategy is set.")
        before = config.load(params["config_file"])
        after = before.with_strategy(config.strategy_of(strategy)) if strategy else before.copy()
        if params["state"] == "absent":
            queue_edit.remove(after, edit.queue, edit.compute_resource)
        elif edit.queue:
            report.warnings += queue_edit.apply(after, edit)
        report.values["config_file"] = before.source
        if after.text != before.text:
            if not report.check_mode:
                config.save(after, before.source)
            report.changed, report.values["diff"] = True, config.diff(before, after)


if __name__ == "__main__":
    main()
