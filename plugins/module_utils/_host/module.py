"""How a module starts: its options are checked, and it ends with its report."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import fields
from typing import Any, TypeVar

from ansible.module_utils.basic import AnsibleModule

from .report import Report, reporting

Request = TypeVar("Request")


@contextmanager
def running(arguments: Mapping[str, object], **rules: Any) -> Iterator[tuple[dict[str, Any], Report]]:
    """For a module with check mode. `rules` are those of AnsibleModule, such as required_if."""
    module = AnsibleModule(argument_spec=arguments, supports_check_mode=True, **rules)
    with ExitStack() as stack:
        yield module.params, stack.enter_context(reporting(module))


def request_of(kind: type[Request], params: Mapping[str, Any]) -> Request:
    """A dataclass whose fields have the names of options."""
    return kind(**{field.name: params[field.name] for field in fields(kind)})  # type: ignore[arg-type]
