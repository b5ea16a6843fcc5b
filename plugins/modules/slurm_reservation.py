#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: slurm_reservation
short_description: Keep jobs off Slurm nodes from a given time
version_added: 1.1.0
description:
  - Runs as root or SlurmUser, on any host where C(scontrol) works.
  - Slurm starts no job whose time limit reaches into a reservation, so a job with no limit waits for ever. Running jobs
    are never touched. Both kinds are listed.
  - A reservation that has begun is moved by replacing it, with no moment at which its nodes are free.
author: gpufleet (@gpufleet)
extends_documentation_fragment: gpufleet.cluster.attributes.check_and_diff
options:
  name:
    description: Its name. Those that start with C(pcluster-) are ParallelCluster's, and are refused.
    type: str
    required: true
  state:
    description: Whether it should exist.
    type: str
    choices: [present, absent]
    default: present
  nodes:
    description: Names, or host lists such as C(gpu[01-04]). Required with O(state=present).
    type: list
    elements: str
    default: []
  start_time:
    description: As V(2027-01-31T11:00:00Z), in UTC unless it names an offset. The default is now.
    type: str
  duration:
    description: As Slurm writes a time, in quotes. To Slurm, V(UNLIMITED) is a year.
    type: raw
    default: UNLIMITED
  users:
    description: Who may run jobs in it, by asking for it.
    type: list
    elements: str
    default: [root]
  flags:
    description: Without V(ignore_jobs), Slurm refuses it if a running job reaches into it. V(maint) is refused on
      ParallelCluster.
    type: list
    elements: str
    choices: [ignore_jobs, overlap, maint]
    default: [ignore_jobs]
attributes:
  diff_mode:
    description: Shows the reservation before and after.
"""

EXAMPLES = r"""
- name: Have four nodes free for a repair
  gpufleet.cluster.slurm_reservation:
    name: repair
    nodes: gpu[01-04]
    start_time: "2027-01-31T08:00:00Z"
    duration: "4:00:00"
"""

RETURN = r"""
reservation:
  description: Its C(name), C(nodes), C(start_time), C(end_time), C(users) and C(flags).
  returned: with O(state=present)
  type: dict
overrunning_jobs:
  description: Running jobs whose limit reaches into it, each with C(id), C(user), C(time_limit) and C(end_time).
  returned: with O(state=present)
  type: list
  elements: dict
unlimited_jobs:
  description: Waiting jobs with no time limit whose partitions have no other nodes.
  returned: with O(state=present)
  type: list
  elements: dict
"""

from ..module_utils._host import times
from ..module_utils._host.host import Host
from ..module_utils._host.module import running
from ..module_utils._slurm.client import reservations, slurm_cli

ARGUMENTS = {
    "name": {"type": "str", "required": True},
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    "nodes": {"type": "list", "elements": "str", "default": []},
    "start_time": {"type": "str"},
    "duration": {"type": "raw", "default": "UNLIMITED"},
    "users": {"type": "list", "elements": "str", "default": ["root"]},
    "flags": {"type": "list", "elements": "str", "choices": list(reservations.FLAGS), "default": ["ignore_jobs"]},
}


def main() -> None:
    host = Host()
    with running(ARGUMENTS) as (params, report):
        if params["state"] == "absent":
            reservations.absent(host, params["name"], report)
        else:
            request = reservations.ReservationRequest(
                params["name"],
                frozenset(slurm_cli.names_in(params["nodes"])),
                times.moment(params["start_time"], "start_time") if params["start_time"] else None,
                times.limit_minutes(params["duration"], "duration"),
                frozenset(params["users"]),
                frozenset(params["flags"]),
            )
            reservations.present(host, request, report)


if __name__ == "__main__":
    main()
