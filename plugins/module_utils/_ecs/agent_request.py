"""What a user asks of an ECS host. The role and the user data both start from this."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .._host.errors import Refusal
from . import config
from .config import Settings

NONE, MPS, DEFAULT_RUNTIME = "none", "mps", "default_runtime"
SHARING = (NONE, MPS, DEFAULT_RUNTIME)
KEYS = {
    "cluster": config.CLUSTER,
    "gpu_support": config.GPU_SUPPORT,
    "runtime": config.RUNTIME,
    "reserved_memory": config.RESERVED_MEMORY,
    "attributes": config.ATTRIBUTES,
}


@dataclass(frozen=True)
class AgentOptions:
    settings: Settings
    # None leaves the host's sharing as it is.
    sharing: str | None

    @property
    def gpu_support(self) -> bool:
        return self.settings[config.GPU_SUPPORT] == "true"

    @property
    def instance_settings(self) -> Settings:
        return {config.GPU_SUPPORT: "true"} if self.gpu_support else {}

    @staticmethod
    def of(options: Mapping[str, Any], settings: Mapping[str, object]) -> AgentOptions:
        stated = {option: value for option, value in options.items() if value not in (None, "")}
        options = {"gpu_support": True, **stated}
        named = {key: options[option] for option, key in KEYS.items() if option in options}
        if twice := [option for option, key in KEYS.items() if key in settings and key in named]:
            raise Refusal(f"Set {KEYS[twice[0]]} with {twice[0]} alone, and not among the settings.")
        sharing = options.get("gpu_sharing")
        if sharing not in (None, *SHARING):
            raise Refusal(f"gpu_sharing is {str(sharing)[:40]!r}. It must be none, mps or default_runtime.")
        if named.get(config.ATTRIBUTES) == {}:
            named[config.ATTRIBUTES] = None
        found = AgentOptions(config.settings_of({**named, **settings}), sharing)
        if sharing in (MPS, DEFAULT_RUNTIME) and not found.gpu_support:
            raise Refusal("Sharing GPUs needs gpu_support.")
        return found
