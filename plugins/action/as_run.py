# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs a module that takes or needs a hold, and tells it which run it is part of. meta/runtime.yml lists them."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils._host import ownership, wording
from ..module_utils._host.ownership import Held, Run, Verdict
from ..plugin_utils import runs


class ActionModule(ActionBase):
    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        return {**super().run(tmp, task_vars), **self.carry_out(task_vars or {})}

    def carry_out(self, variables: dict[str, Any]) -> dict[str, Any]:
        return self.run_in_turn(self._task.args, variables)

    def run_in_turn(self, arguments: Mapping[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        """Waits while another run holds the subject and may be dead."""
        replies: list[dict[str, Any]] = []

        def attempt(run: Run) -> None:
            reply = self._execute_module(module_args={**arguments, "owner": asdict(run)}, task_vars=variables)
            replies[:] = [reply]
            if "held" in reply:
                held = Held.of(reply["held"])
                # A module that had nothing to do succeeds under another's hold. A dead run's is still cleared away.
                if reply.get("failed") or ownership.judge(held) is Verdict.TAKE_OVER:
                    raise held
                Display().warning(wording.one_line(f"{held.cause} This run has nothing to change there."))

        def say(text: str) -> None:
            Display().display(wording.one_line(text))

        patience = 0 if self._task.check_mode else int(arguments.get("patience", ownership.PATIENCE_SECONDS))
        try:
            # The last reply says who holds it.
            with contextlib.suppress(Held):
                ownership.in_turn(attempt, runs.this_run(variables), patience, say)
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)  # type: ignore[no-untyped-call]
        # The message says in words what that record holds.
        return {key: value for key, value in replies[0].items() if key != "held"}
