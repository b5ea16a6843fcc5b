# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  instance_type:
    description: Such as V(p5.48xlarge). Required to search.
    type: str
  instance_count:
    description: 1 to 64. Required to search.
    type: int
  duration_hours:
    description: Whole days up to 14, then whole weeks up to 26, in hours. Required to search.
    type: int
  start_after:
    description: The earliest start, as V(2027-01-31) or V(2027-01-31T11:30:00Z). UTC unless it names an offset.
      One that has passed is ignored with a warning, but stops a purchase if it would fit a year later.
    type: str
  start_before:
    description: The latest start. A date alone is the midnight at which that day begins.
    type: str
  availability_zone:
    description: Only blocks in this zone.
    type: str
"""
