"""Where the tasks of one run, each a process of its own, leave things for one another.

It lies in the temporary folder that Ansible makes for the run and removes at its end. In registered variables the same
data would be printed by -v and stored by AWX in every round, and it grows with the fleet.
"""

from __future__ import annotations

import hashlib
import pickle
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ansible import constants

from ...module_utils._host.operation_states import Action
from .decision import NodeCall
from .tick import Answer

NO_ANSWER = {"error": "Its task has failed or run out of time, as the output above shows."}


class Workspace:
    def __init__(self) -> None:
        self.folder = Path(constants.DEFAULT_LOCAL_TMP) / "gpufleet-rounds"  # type: ignore[attr-defined]

    def _path(self, kind: str, name: str) -> Path:
        # A host's name may have any character.
        return self.folder / kind / hashlib.sha256(name.encode()).hexdigest()

    def clear(self, *kinds: str) -> None:
        """Everything, unless kinds are given."""
        for kind in kinds or ("",):
            shutil.rmtree(self.folder / kind, ignore_errors=True)

    def save(self, kind: str, value: object, name: str = "") -> None:
        path = self._path(kind, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(value))

    def load(self, kind: str, name: str = "", default: object = None) -> Any:
        path = self._path(kind, name)
        return pickle.loads(path.read_bytes()) if path.exists() else default

    def node_answers(self, calls: Iterable[NodeCall]) -> dict[str, dict[Action, Answer]]:
        return {
            call.host: self.load("node answers", call.host, dict.fromkeys(call.actions, NO_ANSWER))
            for call in calls
            if Action.RUN not in call.actions
        }
