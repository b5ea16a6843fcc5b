# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  ignored_gpus:
    description:
      - Cards to leave out, each as a PCI address, a UUID, a model or a PCI id. One that matches no card gets a warning.
      - The default is the copy of C(gpufleet_ignored_gpus) that the roles stored on the host. V([]) ignores nothing.
    type: list
    elements: raw
    version_added: 1.3.0
"""
