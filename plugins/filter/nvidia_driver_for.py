# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
name: nvidia_driver_for
short_description: Choose an NVIDIA driver branch and kernel module
version_added: 1.0.0
description:
  - Of the branches that fit the GPUs, it prefers those that fully support the CUDA version, and among them the most
    established one with long support.
  - It fails when nothing fits, and says what would.
  - Hardware, branches and CUDA versions newer than its table get a warning and the newest known rules.
author: gpufleet (@gpufleet)
options:
  _input:
    description: What is needed.
    type: dict
    required: true
    suboptions:
      gpus:
        description:
          - PCI ids (V(10de:1eb8)), models (V(T4), V(NVIDIA H100 80GB HBM3)), EC2 instance types (V(p5.48xlarge)), or
            devices from M(gpufleet.cluster.nvidia_gpu_facts).
        type: list
        elements: raw
        required: true
      cuda_version:
        description: The CUDA version that the work needs. Quote it, since YAML reads 12.10 as 12.1.
        type: str
      version:
        description: A branch or an exact version, to be checked instead of chosen.
        type: str
      kernel_module:
        description: The kernel module, to be checked instead of chosen.
        type: str
        choices: [auto, open, proprietary]
        default: auto
"""

EXAMPLES = r"""
- name: Show the driver for a V100 and CUDA 12.4, which is 580 with the proprietary module
  ansible.builtin.debug:
    msg: "{{ {'gpus': ['p3.2xlarge'], 'cuda_version': '12.4'} | gpufleet.cluster.nvidia_driver_for }}"
"""

RETURN = r"""
_value:
  description: The choice.
  type: dict
  contains:
    branch: {description: The driver's branch., type: str, sample: "580"}
    kernel_module: {description: V(open) or V(proprietary)., type: str}
    reasons: {description: Why., type: list, elements: str}
    warnings: {description: What to know before using it., type: list, elements: str}
"""

import datetime
from collections.abc import Callable, Mapping, Sequence

from ansible.errors import AnsibleFilterError

from ..module_utils._host.errors import Refusal
from ..module_utils._nvidia.driver import choice
from ..module_utils._nvidia.gpu import hardware

KEYS = ("gpus", "cuda_version", "version", "kernel_module")


def _requirements(request: object) -> choice.DriverRequirements:
    if not isinstance(request, Mapping) or not request.get("gpus"):
        raise Refusal("Give a dict with at least one GPU, such as {'gpus': ['T4'], 'cuda_version': '12.4'}.")
    if unknown := [str(key) for key in request if key not in KEYS]:
        raise Refusal(f"Unknown key {', '.join(unknown)}. The keys are {', '.join(KEYS)}.")
    gpus = request["gpus"]
    listed = gpus.split(",") if isinstance(gpus, str) else gpus if isinstance(gpus, Sequence) else [gpus]
    cuda, version, module = (request.get(key) for key in KEYS[1:])
    return choice.DriverRequirements.stated(map(hardware.identify, listed), cuda, version, module)


def nvidia_driver_for(request: object) -> dict[str, object]:
    try:
        requirements = _requirements(request)
        driver = choice.choose(requirements)
    except Refusal as refusal:
        raise AnsibleFilterError(str(refusal)) from None
    return {
        "branch": str(driver.version.major),
        "kernel_module": driver.kernel_module,
        "reasons": choice.reasons(requirements, driver),
        "warnings": choice.warnings(requirements, driver, datetime.date.today()),
    }


class FilterModule:
    def filters(self) -> dict[str, Callable[[object], dict[str, object]]]:
        return {"nvidia_driver_for": nvidia_driver_for}
