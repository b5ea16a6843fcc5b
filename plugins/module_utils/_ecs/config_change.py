"""Decides what new settings mean for an agent that may have registered already."""

from __future__ import annotations

import json
from dataclasses import dataclass

from .._host import files
from .._host.errors import Refusal
from .._host.host import Host
from .._host.plan import FileChange
from . import config
from .config import ATTRIBUTES, CLUSTER, RESERVED_MEMORY, Settings

# ECS keeps what it was told of these at the first registration.
FIXED_BY_REGISTRATION = {RESERVED_MEMORY: "0", ATTRIBUTES: "{}"}


@dataclass(frozen=True)
class Edit:
    path: str
    before: str | None
    after: str
    settings: Settings

    @staticmethod
    def of(host: Host, path: str, settings: Settings) -> Edit:
        before = config.read(host, path)
        return Edit(path, before, config.edit(before or "", settings), settings)

    @property
    def changed(self) -> bool:
        return self.after != (self.before or "")

    @property
    def keys(self) -> list[str]:
        """The keys whose values the agent will read differently."""
        before, after = config.parse(self.before or ""), config.parse(self.after)
        return [key for key in self.settings if before.get(key) != after.get(key)]

    @property
    def diff(self) -> FileChange:
        before, after = (
            config.diff_text(config.parse(text or ""), self.settings) for text in (self.before, self.after)
        )
        return FileChange(self.path, before, after)

    def write(self, edits: files.Edits) -> None:
        if self.changed:
            # It may come to hold a registry's password.
            edits.write(self.path, self.after.encode(), 0o600)


def _normalized(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def effective_settings(host: Host, path: str, text: str | None) -> dict[str, str]:
    """What the agent would read, if the file at this path had this text."""
    own = (config.INSTANCE_FILE, config.USER_FILE)
    texts = [text if each == path else config.read(host, each) for each in own] if path in own else [text]
    return {key: value for each in texts for key, value in config.parse(each or "").items()}


def needing_registration(before: Settings, after: Settings, registered_in: str | None) -> list[str]:
    if not registered_in:
        return []
    # The agent compares the cluster as text, so a name differs from its own ARN.
    moved = [] if (after.get(CLUSTER) or "default") == registered_in else [CLUSTER]
    return moved + [
        key
        for key, unset in FIXED_BY_REGISTRATION.items()
        if _normalized(before.get(key) or unset) != _normalized(after.get(key) or unset)
    ]


def cluster_change_refusal(registered_in: str | None, after: Settings, advice: str) -> Refusal:
    return Refusal(
        f"This host is registered in the cluster {registered_in}, and the agent would not start with "
        f"{after.get(CLUSTER) or 'default'}. It needs a new registration: drain it, and {advice}."
    )
