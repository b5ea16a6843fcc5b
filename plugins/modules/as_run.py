#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: as_run
short_description: Private. Tell a module which run it is part of
version_added: 1.3.0
description:
  - Private to this collection, and no task of its own. C(meta/runtime.yml) makes it the action plugin of each
    module that takes or needs a hold.
  - If another run has the hold, it judges whether that run lives, and then fails, waits or takes the hold over.
author: gpufleet (@gpufleet)
"""

EXAMPLES = r"""
- name: Use the role instead
  ansible.builtin.include_role:
    name: gpufleet.cluster.pcluster_capacity
"""
