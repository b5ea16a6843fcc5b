#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: ec2_capacity_block_offering_info
short_description: Search the available EC2 Capacity Blocks
version_added: 1.1.0
description:
  - EC2 gives a few offers a search, up to 8 weeks ahead, and limits how often an account may search.
  - A block that starts today may be shorter or longer than asked.
author: gpufleet (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cluster.aws
  - gpufleet.cluster.attributes.info
  - gpufleet.cluster.block_search
"""

EXAMPLES = r"""
- name: Find a week on four p5 in January
  gpufleet.cluster.ec2_capacity_block_offering_info:
    instance_type: p5.48xlarge
    instance_count: 4
    duration_hours: 168
    start_after: "2027-01-04"
    start_before: "2027-01-25"
  register: found
"""

RETURN = r"""
offerings:
  description: Cheapest first.
  returned: success
  type: list
  elements: dict
  contains:
    offering_id:
      description: EC2's id of the offer, which soon expires.
      type: str
    instance_type:
      description: The type.
      type: str
    instance_count:
      description: How many instances.
      type: int
    availability_zone:
      description: The zone.
      type: str
    start_date:
      description: In UTC.
      type: str
    end_date:
      description: In UTC. Instances are terminated from 30 minutes earlier, or 60 on UltraServers.
      type: str
    duration_hours:
      description: From start to end.
      type: float
    total_price:
      description: Paid up front. Taxes and operating system licences come on top.
      type: float
    currency:
      description: Such as V(USD).
      type: str
    price_per_instance_hour:
      description: The total, divided by instances and hours.
      type: float
    price_per_gpu_hour:
      description: The total, divided by GPUs and hours. Null for a type with no GPUs.
      type: float
"""

from ..module_utils._aws import session
from ..module_utils._capacity import offerings
from ..module_utils._host import times
from ..module_utils._host.module import running

ARGUMENTS = {**session.ARGUMENTS, **offerings.ARGUMENTS}


def main() -> None:
    with running(ARGUMENTS) as (params, report):
        search = offerings.Search.of(params)
        found = offerings.of_blocks(session.Aws(params), search)
        report.values["offerings"] = [offer.as_dict() for offer in found.in_zone]
        report.warnings += search.past_start_warnings(times.now())
        if elsewhere := found.better_elsewhere(search):
            report.warnings.append(elsewhere)


if __name__ == "__main__":
    main()
