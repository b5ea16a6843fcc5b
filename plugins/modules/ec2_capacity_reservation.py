#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: ec2_capacity_reservation
short_description: Create, resize, tag and cancel an EC2 On-Demand Capacity Reservation
version_added: 1.1.0
description:
  - A reservation is billed from its creation, used or not. An option that is left out stays as it is.
  - A change that EC2 cannot make is refused. The reservation is never replaced, since its capacity might not be had
    again.
  - Future-dated reservations can be tagged, but are not created, and one with a commitment is not cancelled.
author: gpufleet (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cluster.aws
  - gpufleet.cluster.attributes.check_and_diff
options:
  name:
    description: Its identity, and its tag C(Name). Ended reservations of this name are ignored. None is created beside
      a live one whose name differs only in case, spaces or dashes.
    type: str
  reservation_id:
    description: An existing reservation. With O(name), it gets that name.
    type: str
  state:
    description: V(absent) cancels it. Its instances run on, at on-demand prices.
    type: str
    choices: [present, absent]
    default: present
  instance_type:
    description: Required to create. Cannot change.
    type: str
  instance_count:
    description: 1 to 1000. Required to create.
    type: int
  availability_zone:
    description: Required to create. Cannot change.
    type: str
  platform:
    description: As EC2 names it. A new one gets V(Linux/UNIX). Cannot change.
    type: str
  tenancy:
    description: Cannot change.
    type: str
    choices: [default, dedicated]
  placement_group_arn:
    description: A cluster placement group. Cannot change.
    type: str
  instance_match_criteria:
    description: A new one is V(open), which takes in any matching instance. Changes only while it is unused.
    type: str
    choices: [open, targeted]
  end_date:
    description: As V(2027-01-31T18:00:00Z), in UTC unless it names an offset, or V(never). A new one never ends.
    type: str
  max_monthly_cost:
    description:
      - The most that it may cost a month (730 hours), in USD at on-demand list prices.
      - It is checked when the reservation is created, grows or gets a later end. If the price is unknown, that change
        is refused.
    type: raw
    version_added: 1.3.0
  tags:
    description: Tags to set.
    type: dict
  purge_tags:
    description: Remove the tags that O(tags) does not have, but for C(Name) and AWS's own.
    type: bool
    default: false
  wait:
    description: Wait until EC2 has granted the reservation, or shows the change.
    type: bool
    default: true
  wait_timeout:
    description: Seconds to wait.
    type: int
    default: 600
attributes:
  diff_mode:
    description: Shows the reservation before and after.
"""

EXAMPLES = r"""
- name: Hold four g5.12xlarge until the end of January
  gpufleet.cluster.ec2_capacity_reservation:
    name: inference
    instance_type: g5.12xlarge
    instance_count: 4
    availability_zone: us-east-1a
    end_date: "2027-01-31T23:59:00Z"
    max_monthly_cost: 17000

- name: Cancel it
  gpufleet.cluster.ec2_capacity_reservation:
    name: inference
    state: absent
"""

RETURN = r"""
capacity_reservation:
  description: As M(gpufleet.cluster.ec2_capacity_reservation_info) gives it, or null if there is none to cancel.
  returned: once it is known, also on a failure
  type: dict
cost:
  description:
    - C(price_per_instance_hour), C(monthly_cost) and C(currency) after the change, at on-demand list prices.
    - Null unless the reservation is created, resized or gets a later end, and where the price is unknown.
  returned: with O(state=present)
  type: dict
account_id:
  description: The AWS account that was used.
  returned: once AWS has answered
  type: str
region:
  description: The region that was used.
  returned: once AWS has answered
  type: str
"""

from ..module_utils._aws import session
from ..module_utils._capacity import on_demand
from ..module_utils._host.module import running

ARGUMENTS = {
    **session.ARGUMENTS,
    "name": {"type": "str"},
    "reservation_id": {"type": "str"},
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    "instance_type": {"type": "str"},
    "instance_count": {"type": "int"},
    "availability_zone": {"type": "str"},
    "platform": {"type": "str"},
    "tenancy": {"type": "str", "choices": ["default", "dedicated"]},
    "placement_group_arn": {"type": "str"},
    "instance_match_criteria": {"type": "str", "choices": ["open", "targeted"]},
    "end_date": {"type": "str"},
    "max_monthly_cost": {"type": "raw"},
    "tags": {"type": "dict"},
    "purge_tags": {"type": "bool", "default": False},
    "wait": {"type": "bool", "default": True},
    "wait_timeout": {"type": "int", "default": 600},
}


def main() -> None:
    with running(ARGUMENTS) as (params, report):
        request, aws = on_demand.OnDemandRequest.of(params), session.Aws(params)
        report.values.update(aws.account_and_region)
        ensure = on_demand.present if params["state"] == "present" else on_demand.absent
        ensure(aws, request, params["wait_timeout"] if params["wait"] else None, report)


if __name__ == "__main__":
    main()
