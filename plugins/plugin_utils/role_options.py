# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A host's values for the options of a role. The role's argument spec is their one declaration."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.module_utils.common.yaml import yaml_load

from ..module_utils._host.errors import Refusal

Spec = Mapping[str, Mapping[str, Any]]
# By role, and then by the full names of its variables. Ansible's workers are forks, and so need not read them again.
SPECS: Mapping[str, Spec] = {
    path.parents[1].name: yaml_load(path.read_bytes())["argument_specs"]["main"]["options"]
    for path in Path(__file__).parents[2].glob("roles/*/meta/argument_specs.yml")
}


def validated(spec: Spec, given: Mapping[str, Any]) -> dict[str, Any]:
    """Converted to their types, and with their defaults."""
    # An INI inventory or a survey can leave a value empty, but cannot leave it out.
    stated = {
        name: value
        for name, value in given.items()
        if value is not None and not (value == "" and spec.get(name, {}).get("type") in ("bool", "int", "dict"))
    }
    result = ArgumentSpecValidator(spec).validate(stated)
    if result.error_messages:
        raise Refusal("\n".join(result.error_messages))
    return dict(result.validated_parameters)


def _plain(value: Any, omitted: object) -> Any:
    """Before ansible-core 2.19, the templar neither drops what is omitted nor decrypts a vaulted value."""
    if isinstance(value, Mapping):
        return {key: _plain(each, omitted) for key, each in value.items() if each != omitted}
    if isinstance(value, list):
        return [_plain(each, omitted) for each in value if each != omitted]
    return str(value) if getattr(value, "__ENCRYPTED__", False) else value


class RoleOptions:
    """`variables` are those of a task. They may refer to the defaults of any of the `roles`."""

    def __init__(self, roles: Iterable[str], variables: Mapping[str, Any], templar: Any) -> None:
        self.specs = {role: SPECS[role] for role in roles}
        self._defaults = {name: option.get("default") for spec in self.specs.values() for name, option in spec.items()}
        self.variables = variables
        self._templar = templar.copy_with_new_env(available_variables={**self._defaults, **variables})

    def for_host(self, variables: Mapping[str, Any]) -> RoleOptions:
        """Turns to another host, which is much cheaper than reading the specs again."""
        self.variables, self._templar.available_variables = variables, {**self._defaults, **variables}
        return self

    def values(self, names: Iterable[str]) -> dict[str, Any]:
        """Those of these variables that are set, with their templates evaluated."""
        found = self._templar.template({name: self.variables[name] for name in names if name in self.variables})
        return dict(_plain(found, self.variables.get("omit", object())))

    def of(self, role: str, only: Iterable[str] = ()) -> dict[str, Any]:
        """By their names without the role's prefix. A wrong value raises Refusal."""
        spec = {f"{role}_{name}": self.specs[role][f"{role}_{name}"] for name in only} or self.specs[role]
        return {name.removeprefix(f"{role}_"): value for name, value in validated(spec, self.values(spec)).items()}

    def secret_names(self, role: str) -> list[str]:
        return [name.removeprefix(f"{role}_") for name, option in self.specs[role].items() if option.get("no_log")]
