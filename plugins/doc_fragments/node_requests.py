# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

_SLURM = r"""
      controller: {description: See the role., type: str, required: true}
      registration: {description: See the role., type: str, choices: [dynamic, static, verify], required: true}
      configless: {description: See the role., type: bool}
      partitions: {description: See the role., type: list, elements: str}
      shards: {description: See the role., type: int}
      initial_state: {description: See the role., type: str, choices: [idle, drained], default: idle}
      features: {description: See the role., type: list, elements: str}
      real_memory: {description: See the role., type: int, required: true}
      answer: {description: The result of M(gpufleet.cluster.slurm_controller_info)., type: dict, required: true}
"""
_HEALTH = r"""
      state: {description: See the role., type: str, choices: [present, absent], required: true}
      action: {description: See the role., type: str, choices: [auto, drain, report], required: true}
      expected_gpus: {description: See the role., type: int}
      expected_pcie_width: {description: See the role., type: int}
      severities: {description: See the role., type: dict}
      fabric_grace_seconds: {description: See the role., type: int}
      slowdown_seconds: {description: See the role., type: int}
      timeout: {description: See the role., type: int}
      aws_environment: {description: See the role., type: dict}
"""
_REQUEST = r"""
options:
  request:
    description: The role's variables, without their prefix.
    type: dict
    required: true
    suboptions:"""


class ModuleDocFragment:
    # The part that an upgrade takes too.
    SOFTWARE = r"""
options:
  nvidia_driver:
    description: That role's variables, without their prefix.
    type: dict
    suboptions:
      version: {description: See the role., type: raw}
      state: {description: See the role., type: str, choices: [present, absent], required: true}
      cuda_version: {description: See the role., type: raw}
      cuda_toolkits: {description: See the role., type: raw}
      cuda_default: {description: See the role., type: raw}
      cuda_compat: {description: See the role., type: bool, required: true}
      kernel_updates: {description: See the role., type: str, choices: [auto, follow, hold], required: true}
      module_options: {description: See the role., type: dict, required: true}
      peermem: {description: See the role., type: str, choices: [auto, always, never], required: true}
      kernel_module: {description: See the role., type: str, choices: [auto, open, proprietary], required: true}
      source: {description: See the role., type: str, choices: [nvidia, distro, prebuilt], required: true}
      repo_url: {description: See the role., type: str, required: true}
      repo_fingerprint: {description: See the role., type: str, required: true}
      proxy: {description: See the role., type: str, required: true}
      persistence: {description: See the role., type: bool, required: true}
      allow_reset: {description: See the role., type: bool, default: false}
      allow_replace: {description: See the role., type: bool, required: true}
      allow_reboot: {description: See the role., type: bool, required: true}
  nvidia_container_toolkit:
    description: That role's variables, without their prefix.
    type: dict
    suboptions:
      version: {description: See the role., type: raw}
      engine: {description: See the role., type: str, choices: [docker, none], required: true}
      default_runtime: {description: See the role., type: bool, required: true}
      docker_repo_url: {description: See the role., type: str, required: true}
      docker_repo_fingerprint: {description: See the role., type: str, required: true}
      repo_url: {description: See the role., type: str, required: true}
      repo_fingerprint: {description: See the role., type: str, required: true}
      proxy: {description: See the role., type: str, required: true}
"""
    DOCUMENTATION = f"""{SOFTWARE}
  slurm_node:
    description: That role's variables, without their prefix.
    type: dict
    suboptions:{_SLURM}
  ecs_agent:
    description: That role's variables, without their prefix.
    type: dict
  ecs_settings:
    description: That role's settings, which may hold secrets.
    type: dict
    default: {{}}
  gpu_health:
    description: That role's variables, without their prefix.
    type: dict
    suboptions:{_HEALTH}
  gpus:
    description: The cards that an image is built for.
    type: raw
  ignored_gpus:
    description: The variable gpufleet_ignored_gpus. Without it, the host's copy counts.
    type: raw
  munge_key:
    description: The munge key in base64, if the user gave one.
    type: str
    default: ""
  allow_restart:
    description: Docker may be restarted, and systemd reloaded, under running containers.
    type: bool
    default: false
"""
    # For the modules that carry out one role's request.
    SLURM, HEALTH = _REQUEST + _SLURM, _REQUEST + _HEALTH
