# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs a module that takes or needs a hold, and tells it which run it is part of. meta/runtime.yml lists them."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils._host import ownership, wording
from ..module_utils._host.ownership import Held, Run
from ..plugin_utils import runs


class ActionModule(ActionBase):
    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        variables, result = task_vars or {}, super().run(tmp, task_vars)

        def attempt(run: Run) -> dict[str, Any]:
            reply = self._execute_module(module_args={**self._task.args, "owner": asdict(run)}, task_vars=variables)
            if reply.get("failed") and "held" in reply:
                raise Held.of(reply["held"])
            return dict(reply)

        def say(text: str) -> None:
            Display().display(wording.one_line(f"{variables.get('inventory_hostname')}: {text}"))

        patience = 0 if self._task.check_mode else ownership.PATIENCE_SECONDS
        try:
            return {**result, **ownership.in_turn(attempt, runs.this_run(variables), patience, say)}
        except Held as held:
            return {**result, "failed": True, "changed": False, "msg": str(held)}
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)  # type: ignore[no-untyped-call]
