# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The controller's part of gpu_audit_report.

A template would evaluate a host's name before ansible-core 2.19, and `debug` would quote and fold the table.
"""

from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

ANSWER = "__gpu_audit_answer"
KEPT = ("row", "unreachable", "msg", "module_stderr")


class ActionModule(ActionBase):
    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        variables, arguments = task_vars or {}, dict(self._task.args)
        if not arguments.get("check_only"):
            # A host that an earlier task of the play has failed has no answer.
            names = variables["ansible_play_hosts_all"]
            answers = {name: variables["hostvars"][name].get(ANSWER, {}) for name in names}
            arguments["answers"] = [
                {"name": name, **{key: each[key] for key in KEPT if key in each}} for name, each in answers.items()
            ]
        result: dict[str, Any] = self._execute_module(module_args=arguments, task_vars=variables)
        # It would repeat every row.
        result.pop("invocation", None)
        if "table" in result:
            Display().display("\n".join(["", *result.pop("table"), *result["reports"], ""]))
        return result
