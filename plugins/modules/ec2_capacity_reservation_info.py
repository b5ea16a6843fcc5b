#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: ec2_capacity_reservation_info
short_description: Read EC2 capacity reservations and Capacity Blocks
version_added: 1.1.0
description:
  - Gives the true size of each (EC2 reports 0 for a block that has not started), its use, and the time left.
author: gpufleet (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cluster.aws
  - gpufleet.cluster.attributes.info
options:
  name:
    description: Only those with this tag C(Name).
    type: str
  reservation_id:
    description: Only this one. An id that EC2 does not know gives an empty list.
    type: str
  reservation_type:
    description: Only blocks, or only on-demand reservations.
    type: str
    choices: [capacity-block, default]
  instance_type:
    description: Only those for this type.
    type: str
  availability_zone:
    description: Only those in this zone.
    type: str
  state:
    description: Only those in these states, such as V(active) or V(scheduled). EC2 lists ended ones for a while.
    type: list
    elements: str
"""

EXAMPLES = r"""
- name: Read the blocks that are running
  gpufleet.cluster.ec2_capacity_reservation_info:
    reservation_type: capacity-block
    state: active
  register: blocks
"""

RETURN = r"""
capacity_reservations:
  description: The reservations, by start date.
  returned: success
  type: list
  elements: dict
  contains:
    capacity_reservation_id:
      description: Its id.
      type: str
    capacity_reservation_arn:
      description: Its ARN.
      type: str
    name:
      description: Its tag C(Name).
      type: str
    reservation_type:
      description: V(capacity-block) or V(default).
      type: str
    state:
      description: As EC2 names it.
      type: str
    instance_type:
      description: The type.
      type: str
    instance_count:
      description: Its size, also before a block starts.
      type: int
    used_instance_count:
      description: Instances that run in it.
      type: int
    available_instance_count:
      description: Instances that could start in it now.
      type: int
    availability_zone:
      description: The zone.
      type: str
    platform:
      description: The operating system, as EC2 names it.
      type: str
    tenancy:
      description: V(default) or V(dedicated).
      type: str
    instance_match_criteria:
      description: V(open) or V(targeted).
      type: str
    placement_group_arn:
      description: Its placement group, or null.
      type: str
    start_date:
      description: In UTC.
      type: str
    end_date:
      description: In UTC, or null.
      type: str
    termination_date:
      description: When EC2 begins to terminate a block's instances. Null for an on-demand reservation, whose instances
        run on.
      type: str
    seconds_left:
      description: Until that moment, or until an on-demand reservation ends. Null if it has no end.
      type: int
    tags:
      description: Its tags.
      type: dict
"""

from ..module_utils._aws import session
from ..module_utils._capacity import reservations
from ..module_utils._host.module import running

FILTERS = ("name", "reservation_type", "instance_type", "availability_zone")
ARGUMENTS = {
    **session.ARGUMENTS,
    "name": {"type": "str"},
    "reservation_id": {"type": "str"},
    "reservation_type": {"type": "str", "choices": ["capacity-block", "default"]},
    "instance_type": {"type": "str"},
    "availability_zone": {"type": "str"},
    "state": {"type": "list", "elements": "str"},
}


def main() -> None:
    with running(ARGUMENTS) as (params, report):
        aws, wanted_id = session.Aws(params), params["reservation_id"]
        found = [reservations.find(aws, wanted_id)] if wanted_id else reservations.list_all(aws)
        described = sorted((item.as_dict() for item in found if item), key=lambda item: str(item["start_date"]))
        matching = [item for item in described if all(params[key] in (None, item[key]) for key in FILTERS)]
        states = params["state"]
        report.values["capacity_reservations"] = [item for item in matching if not states or item["state"] in states]
        listed = {item["capacity_reservation_id"] for item in report.values["capacity_reservations"]}
        report.warnings += [text for item in found if item and item.id in listed for text in item.state_warnings]


if __name__ == "__main__":
    main()
