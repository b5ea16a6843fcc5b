# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The controller's part of the module node_components: it turns a host's variables into the module's options."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError
from ansible.utils.display import Display

from ..module_utils._host import wording
from ..module_utils._host.errors import Refusal
from ..module_utils._node.components import NAMES
from ..module_utils._slurm import hostlist
from ..plugin_utils import command_line, plan_report, unknown_variables
from ..plugin_utils.node_variables import NodeVariables
from ..plugin_utils.role_options import RoleOptions
from .as_run import ActionModule as AsRun

Variables = Mapping[str, Any]


def _results(variables: Variables, name: str) -> list[Mapping[str, Any]]:
    return list(variables.get(name, {}).get("results", []))


class ActionModule(AsRun):
    def _node(self, options: RoleOptions) -> NodeVariables:
        return NodeVariables(options, options.variables["__node_roles"], self._task.get_play().tags)

    @property
    def _is_linear(self) -> bool:
        return str(self._task.get_play().strategy).endswith(("linear", "debug"))

    def _hosts(self, variables: Variables) -> list[str]:
        """Those for which a task with run_once stands. Without the linear strategy it runs for each host."""
        return list(variables["ansible_play_batch"]) if self._is_linear else [variables["inventory_hostname"]]

    def _check_variables(self, variables: Variables) -> dict[str, Any]:
        """It reads all hosts' variables in one process, since a task would cost a process for each."""
        manager, options = self._task.get_variable_manager(), RoleOptions(NAMES, variables, self._templar)
        names, controllers, strays, has_roles = {}, set(), dict[str, list[str]](), False
        for name in self._hosts(variables):
            own = manager.get_vars(play=self._task.get_play(), host=manager._inventory.get_host(name), task=self._task)
            names[name], node = list(own), self._node(options.for_host(own))
            try:
                roles, chosen = node.roles()
                if "slurm_node" in chosen:
                    controllers.add(node.controller())
            except (Refusal, AnsibleError):
                # The host's own plan reports it.
                has_roles = True
                continue
            has_roles |= bool(chosen)
            if node.given == "site" and "slurm_node" not in roles:
                strays[name] = [each for each in own if each.startswith("slurm_node_")]
        for text in (*unknown_variables.warnings(names), *unknown_variables.outside_slurm_nodes(strays)):
            Display().warning(text)
        is_site = variables["__node_roles"] == "site"
        if is_site and not has_roles and command_line.runs_only_our_playbooks(Path(variables["playbook_dir"])):
            raise Refusal(
                f"The tags and gpufleet_roles leave no role for {hostlist.fold(names)}. The roles and their tags are "
                f"{', '.join(NAMES)}. The last two need the groups slurm_nodes and ecs_nodes."
            )
        return {"controllers": sorted(controllers - {""})}

    def _show_plans(self, variables: Variables) -> dict[str, Any]:
        hosts = self._hosts(variables)
        results = {name: variables["hostvars"][name].get("__node_plan", {}) for name in hosts}
        plans = {name: result["roles"] for name, result in results.items() if "roles" in result}
        for text in plan_report.warnings(plans):
            Display().warning(text)
        unplanned = len(set(variables["__node_variables"]["hosts"]) - set(variables["ansible_play_batch"]))
        if plans:
            summary = plan_report.summary(plans, unplanned, self._task.check_mode)
            Display().display("\n".join([*plan_report.changes(plans), *plan_report.diffs(plans), summary]))
        # Unlike ansible_check_mode, this also follows the keyword check_mode.
        working = [] if self._task.check_mode else [name for name in hosts if results[name].get("has_work")]
        if working:
            Display().display(wording.one_line(f"Applying it to {hostlist.fold(working)}."))
        changing = {results[name].get("may_change", "") for name in working} - {""}
        following = (name for name in hosts if results[name].get("follows") in changing)
        # A mapping, so that each host finds itself at once.
        involved = dict.fromkeys([*working, *following])
        # end_play makes Ansible forget that a host has failed, and exit with 0.
        all_planned = self._is_linear and len(hosts) == len(variables["ansible_play_hosts_all"])
        ends_play = all_planned and not involved and variables["__node_roles"] == "site"
        return {"involved": involved, "changing_controllers": sorted(changing), "ends_play": ends_play}

    def _after_pause(self, variables: Variables, controller: str) -> dict[str, Any]:
        """A node that follows its controller's config has not paused, and goes on like one that has."""
        paused, files = variables.get("__node_apply", {}), variables.get("__slurm_files", {})
        given = {"role": paused["role"], **paused["values"]} if "waits_for" in paused else {}
        given = {"role": "slurm_node", "second_visit": True} if self._task.args["step"] == "refresh" else given
        given.update(problem=files.get("msg", ""), refusal="")
        if definition := given.get("definition"):
            written = next(each for each in _results(variables, "__slurm_written") if each["item"] == controller)
            given["refusal"] = written.get("declined", {}).get(definition["name"], written.get("msg", ""))
        return {"given": given, "shared": files.get("shared", {}) if given["role"] == "slurm_node" else {}}

    def _definitions(self, variables: Variables) -> list[object]:
        """Of the nodes that wait for the controller that this task is delegated to."""
        hosts = (variables["hostvars"][name] for name in self._hosts(variables))
        waiting = (each for each in hosts if each.get("__node_apply", {}).get("waits_for") == "controller_change")
        return [
            each["__node_apply"]["values"]["definition"]
            for each in waiting
            if each["__node_plan"]["controller"] == variables["item"]
        ]

    def _on_node(self, step: str, variables: dict[str, Any]) -> dict[str, Any]:
        node = self._node(RoleOptions((*NAMES, "gpu_audit"), variables, self._templar))
        arguments = {"step": step, **node.module_arguments(_results(variables, "__slurm_controllers"))}
        request = arguments["request"]
        controller = request["options"].get("slurm_node", {}).get("controller", "")
        if step == "audit":
            return self._run_module({**arguments, "given": node.audit_options()}, variables)
        if not request["chosen"]:
            return {"skipped": True, "has_work": False, "msg": "No role is chosen for this host."}
        if step == "plan":
            arguments["given"] = {"with_diffs": self._task.diff}
        elif step in ("resume", "refresh"):
            arguments.update(self._after_pause(variables, controller))
        if step == "refresh":
            request["chosen"] = ["slurm_node"]
        result = self.run_in_turn(arguments, variables)
        return {**result, "controller": controller} if step == "plan" and not result.get("failed") else result

    def _run_module(self, arguments: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        try:
            return dict(self._execute_module(module_args=arguments, task_vars=variables))
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)  # type: ignore[no-untyped-call]

    def carry_out(self, variables: dict[str, Any]) -> dict[str, Any]:
        step = self._task.args["step"]
        try:
            if step == "check_variables":
                return {**self._check_variables(variables), "hosts": self._hosts(variables)}
            if step == "show_plans":
                return self._show_plans(variables)
            if step in ("read_controller", "read_secrets"):
                return self._run_module({"step": step, "given": {"with_diffs": self._task.diff}}, variables)
            if step == "define_nodes":
                definitions = self._task.args.get("given", {}).get("definitions") or self._definitions(variables)
                return (
                    self._run_module({"step": step, "given": {"definitions": definitions}}, variables)
                    if definitions
                    else {}
                )
            return self._on_node(step, variables)
        except Refusal as refusal:
            return {"failed": True, "msg": str(refusal)}
