"""What is asked of an upgrade on one host."""

from __future__ import annotations

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..._host.errors import Refusal
from ..._host.host import Host
from ..._node import nvidia_container_toolkit
from ..._nvidia.driver import driver_request

SHELL_WORDS = ("&&", "||", "|", ";", "&", ">", ">>", "<", "2>&1")


@dataclass(frozen=True)
class UpgradeRequest:
    driver: driver_request.DriverRequest
    containers: nvidia_container_toolkit.ToolkitRequest | None
    ecs: bool
    validate_command: str
    validate_timeout: int
    allow_image: bool

    @classmethod
    def of(cls, options: Mapping[str, Any], ecs: bool) -> UpgradeRequest:
        driver, containers = options["nvidia_driver"], options["nvidia_container_toolkit"]
        return cls(
            # The upgrade itself is the opt-in.
            driver_request.DriverRequest.of({**driver, "allow_replace": True, "gpus": []}),
            nvidia_container_toolkit.ToolkitRequest.of({**containers, "allow_restart": True}, driver["proxy"])
            if containers
            else None,
            ecs,
            options["validate_command"] or "",
            options["validate_timeout"],
            options["allow_image"],
        )

    def validation(self, host: Host) -> list[str]:
        """The words of the site's command. One that could never pass would cost the node, so it is refused."""
        try:
            words = shlex.split(self.validate_command)
        except ValueError as error:
            raise Refusal(f"validate_command cannot be read: {error}.") from error
        if operator := next((word for word in words if word in SHELL_WORDS), None):
            raise Refusal(f"validate_command runs without a shell, so `{operator}` means nothing. Write sh -c '...'.")
        if words and not host.which(words[0]):
            raise Refusal(f"validate_command starts with {words[0][:200]}, which is no program on this host.")
        if words and self.validate_timeout < 1:
            raise Refusal(f"validate_timeout must be at least 1 second, not {self.validate_timeout}.")
        return words
