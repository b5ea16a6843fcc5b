# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Warns of variables that look as if they were meant for us, and that have no effect."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable, Mapping

from ..module_utils._host import wording
from ..module_utils._slurm import hostlist
from .plan_report import folded
from .role_options import SPECS

SHARED = ("gpufleet_hosts", "gpufleet_roles", "gpufleet_ignored_gpus")
# What our playbooks leave for later plays and AWX jobs.
RESULTS = re.compile(r".*_(summary|reports|result)|eci_workload_plan|pcluster_capacity_reservation")
# Patterns of the variables of NVIDIA's roles and of DeepOps (2026-08), with the variable of ours that does their job.
OF_OTHER_ROLES = {
    r"nvidia_driver_((ubuntu_|rhel_)?branch|package_version)": "nvidia_driver_version",
    r"nvidia_driver_package_state": "nvidia_driver_state",
    r"nvidia_driver_skip_reboot": "nvidia_driver_allow_reboot, which has the opposite sense",
    r"nvidia_driver_persistence_mode_on": "nvidia_driver_persistence",
    r"nvidia_driver_module_params": "nvidia_driver_module_options",
    r"nvidia_driver_ubuntu_install_from_cuda_repo": "nvidia_driver_source",
    r"nvidia_driver_(ubuntu|rhel)_cuda_repo_baseurl": "nvidia_driver_repo_url",
    r"nvidia_driver_(ubuntu_cuda_keyring_url|rhel_cuda_repo_gpgkey)": "nvidia_driver_repo_fingerprint",
    r"nvidia_driver_ubuntu_use_open_kernel_modules": "nvidia_driver_kernel_module",
    r"nvidia_driver_(add_repos|module_file|force_install|(ubuntu|rhel)_\w+)": "",
    r"nvidia_container_runtime_package_version": "nvidia_container_toolkit_version",
    r"nvidia_(docker|container_toolkit)_repo_base_url": "nvidia_container_toolkit_repo_url",
    r"nvidia_docker_skip_docker_re(start|load)": "nvidia_container_toolkit_allow_restart, which has the opposite sense",
    r"nvidia_container_toolkit_set_as_default_runtime": "nvidia_container_toolkit_default_runtime",
    r"nvidia_container_toolkit_restart_docker": "nvidia_container_toolkit_allow_restart",
    r"nvidia_container_toolkit_configure_docker": "nvidia_container_toolkit_engine",
    r"nvidia_container_toolkit_(\w+_path|package|repo_gpg_url|rpm_\w+)": "",
    r"nvidia_docker_\w+": "",
    r"docker_daemon_json": "nvidia_container_toolkit_default_runtime",
    r"cuda_version": "nvidia_driver_cuda_toolkits",
    r"deepops_\w+|gpu_clock_(lock|reset)|slurm_node_reboot_timeout": "",
}


class Names:
    def __init__(self) -> None:
        self._known = {*SHARED, *(name for spec in SPECS.values() for name in spec)}
        self._suspect = re.compile("|".join([*(f"{role}_.*" for role in ("gpufleet", *SPECS)), *OF_OTHER_ROLES]))

    def unknown(self, names: Iterable[str]) -> list[str]:
        return [
            name
            for name in names
            if self._suspect.fullmatch(name) and name not in self._known and not RESULTS.fullmatch(name)
        ]

    def advice(self, name: str) -> str:
        for pattern, ours in OF_OTHER_ROLES.items():
            if re.fullmatch(pattern, name):
                way_out = f"Use {ours}." if ours else 'See the page "Moving from NVIDIA\'s roles" of the manual.'
                return f"It belongs to NVIDIA's roles or to DeepOps. {way_out}"
        nearest = difflib.get_close_matches(name, self._known, 1, cutoff=0)
        return f"The nearest name is {nearest[0]}."


def warnings(names_by_host: Mapping[str, Iterable[str]]) -> list[str]:
    """One for each variable, whatever the number of hosts that have it."""
    names = Names()
    hosts = folded((name, host) for host, own in names_by_host.items() for name in names.unknown(map(str, own)))
    return [
        wording.one_line(f"gpufleet.cluster ignores {name}, set for {each}. {names.advice(name)}")
        for name, each in hosts.items()
    ]


def outside_slurm_nodes(names_by_host: Mapping[str, Iterable[str]]) -> list[str]:
    """For the variables of slurm_node on hosts that `site` does not register."""
    hosts = {host: list(names) for host, names in names_by_host.items() if names}
    if not hosts:
        return []
    names = sorted({name for each in hosts.values() for name in each})
    text = f"{hostlist.fold(hosts)} is not in the group slurm_nodes, so site does not register it and ignores"
    return [wording.one_line(f"{text} {wording.some(names)}.")]
