#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: ec2_capacity_block
short_description: Buy, adopt or extend an EC2 Capacity Block
version_added: 1.1.0
description:
  - A block is paid up front and cannot be cancelled. Nothing is bought without O(max_total_price), and a run makes at
    most one payment.
  - If a block has this name, it is the one, and nothing is bought. It must have the type, count and zone that are
    given. A name that differs from a block's only in case, spaces or dashes is refused.
  - Each payment is first claimed in SSM Parameter Store, so that neither a rerun nor a second run at the same time pays
    again. A claim with no block to show for it stops the task, with a message that says how to settle it.
  - A block that is shorter than O(duration_hours) is never bought.
author: gpufleet (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cluster.aws
  - gpufleet.cluster.attributes.check_and_diff
  - gpufleet.cluster.block_search
options:
  name:
    description: The block's identity within the account and region, and its tag C(Name).
    type: str
  reservation_id:
    description: Adopt this block, and buy none. With O(name), it gets that name.
    type: str
  platform:
    description: A new block gets V(Linux/UNIX). RHEL needs V(Red Hat Enterprise Linux).
    type: str
  max_total_price:
    description: The most to pay for the purchase, or for the extension, in the offer's currency.
    type: raw
  approved_offering:
    description:
      - Pay only for this, which is RV(offering) from a run in check mode. What is bought has its type, count, zone,
        start and end, and is no more expensive. O(max_total_price) holds too.
      - An empty mapping allows no payment.
    type: dict
    version_added: 1.2.0
  prefer:
    description: Which offer to buy, among those within O(max_total_price).
    type: str
    choices: [cheapest, earliest]
    default: cheapest
  extend_to:
    description:
      - Extend the block until at least this moment, as V(2027-01-31) or V(2027-01-31T11:30:00Z).
      - It is rounded up to the hour of day at which the block ends. If EC2 sells only a longer extension, the task
        fails and names the dates to choose from.
    type: str
  buy_again:
    description:
      - Buy although the block of this name has ended, or a payment for it failed.
      - Left on in a playbook that runs regularly, this buys a new block each time one ends.
    type: bool
    default: false
  tags:
    description: Tags to add.
    type: dict
  wait:
    description: Wait until the payment has gone through. It does not wait for the block to start.
    type: bool
    default: true
  wait_timeout:
    description: Seconds to wait.
    type: int
    default: 1800
attributes:
  check_mode:
    description: Shows what would be bought, and claims nothing.
  diff_mode:
    description: Shows what is bought.
"""

EXAMPLES = r"""
- name: Buy a week on four p5, for at most 30,000
  gpufleet.cluster.ec2_capacity_block:
    name: llm-january
    instance_type: p5.48xlarge
    instance_count: 4
    duration_hours: 168
    availability_zone: us-east-1a
    max_total_price: 30000
  register: block

- name: Keep it until 20 January
  gpufleet.cluster.ec2_capacity_block:
    name: llm-january
    extend_to: "2027-01-20"
    max_total_price: 10000
"""

RETURN = r"""
capacity_reservation:
  description: The block, as M(gpufleet.cluster.ec2_capacity_reservation_info) gives it. In check mode, as it would be.
  returned: once it is known, also on a failure
  type: dict
offering:
  description: What this run bought or would buy, as M(gpufleet.cluster.ec2_capacity_block_offering_info) gives it, or
    null.
  returned: success
  type: dict
summary:
  description: Lines for people, with the instances, the dates and the price.
  returned: success
  type: list
  elements: str
  version_added: 1.3.0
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
from ..module_utils._capacity import block
from ..module_utils._host.module import running

ARGUMENTS = {
    **session.ARGUMENTS,
    **block.ARGUMENTS,
    "wait": {"type": "bool", "default": True},
    "wait_timeout": {"type": "int", "default": 1800},
}


def main() -> None:
    with running(ARGUMENTS) as (params, report):
        request = block.BlockRequest.of(params)
        block.ensure(session.Aws(params), request, params["wait"], params["wait_timeout"], report)


if __name__ == "__main__":
    main()
