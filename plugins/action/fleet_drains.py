# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Gives one cluster the requests of this round, and leaves its answer for the next."""

from __future__ import annotations

import time
from dataclasses import asdict
from typing import Any

from ..module_utils._schedulers.model import ECS
from ..plugin_utils.rollout import decision
from ..plugin_utils.rollout.tasks import RoundAction, plain


class ActionModule(RoundAction):
    def act(self) -> dict[str, Any]:
        key = plain(self.variables["item"]["cluster"])
        state, decided = self.workspace.load("state"), self.workspace.load("decision")
        answers, cluster = self.workspace.node_answers(decided.node_calls), state.clusters[key]
        requests = decision.still_allowed(state, key, decided.requests[key], answers, time.time())
        arguments = {"scheduler": cluster.scheduler, "requests": asdict(requests)}
        if cluster.scheduler == ECS:
            # The task's arguments are the play's module_defaults for AWS.
            arguments = {**self._task.args, **arguments, "cluster": cluster.name, "region": cluster.region}
            if state.settings["profile"]:
                arguments["profile"] = state.settings["profile"]
            # AWS is called with the credentials of the user who runs Ansible.
            self._connection.set_become_plugin(None)  # type: ignore[arg-type]
        self.workspace.save("cluster answers", self.run_module("fleet_drains", arguments), key)
        return self.result
