"""The diffs of files that the join writes."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from ..._host.errors import Refusal
from ..._host.plan import FileChange, Plan
from .. import conf
from ..controller.controller_info import Controller
from ..gres import Card
from . import readiness, registration
from .registration import Mode, RegistrationRequest
from .slurmd_setup import SlurmdSetup


def change(path: str, before: str, after: str) -> FileChange:
    return FileChange(path, conf.printable(before), conf.printable(after))


def copy(result: Plan, setup: SlurmdSetup, controller: Controller | None, source: str, name: str) -> str:
    """Adds the diff of one of the controller's files, and returns the change in words."""
    path, texts = setup.config_path(name), {**controller.texts, **controller.plugstack} if controller else {}
    if name in texts:
        result.diffs.append(FileChange(path, conf.without_secrets(conf.read(setup.host, path)), texts[name]))
    return f"copy {path} from {source}"


def first_join(
    result: Plan,
    setup: SlurmdSetup,
    request: RegistrationRequest,
    controller: Controller | None,
    cards: Sequence[Card] | None,
    on_bus: Sequence[Card],
) -> None:
    """Adds the diffs of a new node. Those of a member depend on the controller's record, which cannot be read yet."""
    if not controller or not (cards or on_bus) or readiness.is_member(setup, controller):
        return
    # The join decides again with the controller's files, and refuses then.
    with contextlib.suppress(Refusal):
        machine = setup.machine(cards or on_bus, request)
        wanted = registration.describe(machine, request, None)
        note = "" if cards and not controller.knows(setup.name) else " (as far as is known before the node starts)"
        changes = [
            change(setup.gres_file + note, machine.gres_conf, wanted.gres_conf),
            change(setup.options_file + note, setup.options_text, setup.with_options(wanted.options)),
        ]
        if request.mode is Mode.STATIC and not controller.knows(setup.name):
            changes.append(change(f"its lines on the controller{note}", "", wanted.controller_lines))
        result.diffs += (each for each in changes if each.before != each.after)
