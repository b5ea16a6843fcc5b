#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: nvidia_gpu_facts
short_description: Gather a host's NVIDIA GPUs, its driver, and what is wrong with them
version_added: 1.0.0
description:
  - Reads the PCI bus and C(nvidia-smi), which it finds on E(PATH).
  - Never fails over the host's state. No driver, a version mismatch and a hung C(nvidia-smi) are listed as problems.
  - Does not run C(nvidia-smi) while the kernel module is not loaded, because that would load it.
author: gpufleet (@gpufleet)
extends_documentation_fragment: gpufleet.cluster.ignored_gpus
options:
  timeout:
    description: Seconds after which C(nvidia-smi) counts as hung.
    type: int
    default: 30
attributes:
  check_mode:
    description: Only reads.
    support: full
"""

EXAMPLES = r"""
- name: Gather GPU facts
  gpufleet.cluster.nvidia_gpu_facts:

- name: Stop unless every GPU works
  ansible.builtin.assert:
    that: ansible_facts['nvidia_gpu']['ready']
    fail_msg: "{{ ansible_facts['nvidia_gpu']['problems'] }}"
"""

RETURN = r"""
ansible_facts:
  description: Facts to add.
  returned: always
  type: dict
  contains:
    nvidia_gpu:
      description: The GPUs and their driver. A value that cannot be learned is null.
      type: dict
      contains:
        devices:
          description: The GPUs in PCI order, which is the order of CUDA's and Slurm's indexes.
          type: list
          elements: dict
          contains:
            name: {description: The product's name., type: str, sample: Tesla T4}
            uuid: {description: The GPU's UUID., type: str}
            pci_address: {description: As the kernel writes it., type: str, sample: "0000:00:1e.0"}
            pci_id: {description: Vendor and device., type: str, sample: "10de:1eb8"}
            minor: {description: The N of C(/dev/nvidiaN)., type: int}
            memory_mib: {description: Total memory., type: int}
            architecture: {description: The GPU's generation., type: str, sample: Turing}
            mig_enabled: {description: Whether MIG mode is on., type: bool}
            kernel_driver: {description: The driver that has the card., type: str, sample: vfio-pci}
        ignored_devices:
          description: The ignored cards, with the same keys. They count for none of the other facts.
          type: list
          elements: dict
        driver:
          description: The NVIDIA driver.
          type: dict
          contains:
            loaded: {description: The version that runs., type: str, sample: "580.95.05"}
            installed: {description: The version on disk for the running kernel., type: str}
            kernel_module: {description: V(open) or V(proprietary)., type: str}
            cuda_version: {description: The newest CUDA that the driver fully supports., type: str, sample: "13.0"}
        problems:
          description: One sentence for each. Having no GPU is not one.
          type: list
          elements: str
        ready:
          description:
            - There is a GPU, and every one that is not passed to a guest can take a job.
            - False if one is lost or has crashed, needs a reset or a reboot, or has no working fabric.
          type: bool
"""

from ..module_utils._host.host import Host
from ..module_utils._host.module import running
from ..module_utils._nvidia.gpu import facts, ignore_list

ARGUMENTS = {"timeout": {"type": "int", "default": 30}, **ignore_list.ARGUMENTS}


def main() -> None:
    host = Host()
    with running(ARGUMENTS) as (params, report):
        ignoring = ignore_list.stated(host, params["ignored_gpus"])
        found = facts.read(host, params["timeout"], ignoring=ignoring)
        report.warnings += ignoring.warnings([*found.devices, *found.ignored])
        report.values["ansible_facts"] = {"nvidia_gpu": found.as_dict()}


if __name__ == "__main__":
    main()
