#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: fleet_round
short_description: Private. Run the rounds of a drain, a resume or a rollout
version_added: 1.2.0
description:
  - Private to this collection's roles. Its options and results may change in any release.
  - An action plugin. It decides each round, calls the nodes, prints progress, and pauses.
author: gpufleet (@gpufleet)
options:
  step:
    description: Which task of the role C(fleet_common) this is.
    type: str
    choices: [begin, survey, first_round, download, first_rollout_round, call, next_round, release]
    required: true
  operation:
    description: For V(begin), the operation to roll out. Without one, the run is a drain or a resume.
    type: str
"""

EXAMPLES = r"""
- name: Upgrade through the role
  ansible.builtin.import_role:
    name: gpufleet.cluster.driver_upgrade
"""
