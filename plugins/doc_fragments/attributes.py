# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations


class ModuleDocFragment:
    # A module adds what its diff shows, and may say more of check mode.
    CHECK_AND_DIFF = r"""
attributes:
  check_mode:
    description: Reports what would change.
    support: full
  diff_mode:
    support: full
"""

    INFO = r"""
attributes:
  check_mode:
    description: It changes nothing.
    support: full
  diff_mode:
    description: It changes nothing.
    support: N/A
"""
