"""Keeps secrets among a module's arguments out of Ansible's output, without hiding what stands beside them.

Ansible blanks each value of a no_log option wherever it occurs, and from ansible-core 2.22 for the rest of the run. It
notes them while it validates the arguments. So of an option that mixes both, it is given only the secrets.
"""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterator
from typing import Any

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.common.validation import check_type_dict

from . import config

SETTINGS_OPTIONS = ("settings", "ecs_settings")
NOT_SHOWN = "(not shown)"


def _owners_of_task_definitions(params: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Any variable in a task's environment may be a secret."""
    tasks = params.get("tasks")
    for owner in (params, *(tasks if isinstance(tasks, list) else ())):
        if isinstance(owner, dict) and owner.get("task_definition") is not None:
            yield owner


class ModuleWithSecrets(AnsibleModule):
    """Work with `arguments`. In `params`, which Ansible logs, settings and task definitions are replaced."""

    params: dict[str, Any]

    def __init__(self, **keywords: Any) -> None:
        self._settings: dict[str, dict[str, Any]] = {}
        self._task_definitions: list[object] = []
        super().__init__(**keywords)  # type: ignore[no-untyped-call]

    def _load_params(self) -> None:
        super()._load_params()  # type: ignore[no-untyped-call]
        for option in SETTINGS_OPTIONS:
            # What is no mapping is left for Ansible to refuse.
            with contextlib.suppress(KeyError, TypeError):
                self._settings[option] = check_type_dict(self.params[option])
                self.params[option] = config.secrets_in(self._settings[option])
        for owner in _owners_of_task_definitions(self.params):
            self._task_definitions.append(owner["task_definition"])
            owner["task_definition"] = NOT_SHOWN

    @property
    def arguments(self) -> dict[str, Any]:
        whole = {**copy.deepcopy(self.params), **self._settings}
        replaced = (owner for owner in _owners_of_task_definitions(whole) if owner["task_definition"] == NOT_SHOWN)
        for owner, definition in zip(replaced, self._task_definitions):
            owner["task_definition"] = definition
        return whole
