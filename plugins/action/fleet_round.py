# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The door between the rounds' tasks and the code that decides them. It runs no module, so a round is cheap."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils._host import wording
from ..module_utils._host.errors import FleetError
from ..plugin_utils import runs
from ..plugin_utils.rollout import decision
from ..plugin_utils.rollout.run_state import RunState

# Roles check their variables' types but leave them as text.
SETTINGS = {
    **{name: {"type": "int"} for name in ("timeout", "max_failures", "reboot_timeout")},
    **{name: {"type": "bool"} for name in ("force", "override_drain", "skip_health_check", "allow_terminate")},
    **{name: {"type": "str"} for name in ("state", "reason", "on_timeout")},
    "round_interval": {"type": "int", "default": 0},
    "max_unavailable": {"type": "raw"},
}
ARGUMENTS = {
    "begin": {"type": "str", "choices": [decision.MAINTENANCE, decision.PREVIEW, decision.ROLLOUT]},
    "settings": {"type": "dict", "default": {}, "options": SETTINGS},
}
VERSIONS = ("nvidia_driver_version", "nvidia_driver_cuda_version", "nvidia_container_toolkit_version")


def _of_each_host(variables: Mapping[str, Any], *names: str) -> dict[str, dict[str, Any]]:
    each = ((host, variables["hostvars"][host]) for host in variables["ansible_play_hosts_all"])
    return {host: {name: own[f"__fleet_{name}"] for name in names if f"__fleet_{name}" in own} for host, own in each}


def _results(variables: Mapping[str, Any], *names: str) -> list[Any]:
    return [result for name in names for result in variables[f"__fleet_{name}"].get("results", ())]


class ActionModule(ActionBase):
    _requires_connection = False

    def _warn_of_passing_versions(self) -> None:
        if given := [name for name in VERSIONS if name in self._task.get_variable_manager().extra_vars]:
            Display().warning(
                f"{' and '.join(given)} came from the command line or a survey. Put the same in the inventory: "
                "while that says otherwise, `site` and `audit_fleet` ask for the former version."
            )

    def _decide(self, variables: Mapping[str, Any]) -> decision.Decision:
        checked = ArgumentSpecValidator(ARGUMENTS).validate(self._task.args)
        if checked.error_messages:
            raise FleetError(" ".join(checked.error_messages))
        arguments, now, check_mode = checked.validated_parameters, time.time(), self._task.check_mode
        job = arguments["begin"]
        if job in (decision.MAINTENANCE, decision.PREVIEW):
            if job == decision.PREVIEW:
                self._warn_of_passing_versions()
            answers = _of_each_host(variables, "hold", "place", "status", "plan", "controller")
            return decision.decide(decision.begin(job, arguments["settings"], answers, now), now, [], [], check_mode)
        ledger = RunState.loads(variables["__fleet_round"]["ledger"])
        if job == decision.ROLLOUT:
            downloads = {host: own.get("download", {}) for host, own in _of_each_host(variables, "download").items()}
            return decision.decide(decision.begin_rollout(ledger, downloads, now), now, [], [], check_mode)
        looks, replies = _results(variables, "slurm", "ecs"), _results(variables, "held", "found", "asked")
        return decision.decide(ledger, now, looks, replies, check_mode)

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        try:
            decision = self._decide(task_vars or {})
        except FleetError as error:
            # Not a failure of this task, whose result is hidden.
            return {"over": True, "failure": f"{error}\nNothing was changed."}
        for warning in decision.warnings:
            Display().warning(wording.one_line(warning))
        if decision.lines:
            Display().display("\n".join(map(wording.one_line, decision.lines)))
        time.sleep(decision.pause)
        return {**decision.result, "ledger": decision.ledger.dumps(), "owner": asdict(runs.this_run(task_vars or {}))}
