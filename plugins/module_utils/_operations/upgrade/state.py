"""What an upgrade set out to do on this host, as the maintenance record keeps it. The fields are stored."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..._host.progress import Progress
from ..._nvidia.gpu.gpu_settings import Saved
from ..._nvidia.toolkit.cdi_choices import Choices
from .software_set import SoftwareSet


@dataclass(frozen=True)
class Before:
    """What the host had, and must have again with either driver."""

    gpus: list[Saved]
    # Each before those that it uses.
    modules: list[str]
    # DKMS's name/version by module.
    add_ons: dict[str, str]
    # In PCI order.
    device_files: list[tuple[str, str]]
    faults: list[str]
    # By the path of each CDI spec. Records of 1.2.0 have none.
    cdi: dict[str, Choices] = field(default_factory=dict)

    @classmethod
    def of(cls, stored: dict[str, Any]) -> Before:
        # JSON has no tuples.
        pairs = [(uuid, path) for uuid, path in stored["device_files"]]  # pylint: disable=unnecessary-comprehension
        cdi = {path: Choices.of(spec) for path, spec in stored.get("cdi", {}).items()}
        return cls(**{**stored, "gpus": list(map(Saved.of, stored["gpus"])), "device_files": pairs, "cdi": cdi})


@dataclass(frozen=True)
class UpgradePlan:
    old: SoftwareSet
    new: SoftwareSet
    before: Before
    # False if only the container toolkit changes.
    reloads: bool
    may_reboot: bool
    # Why no reload will do, if that is known beforehand.
    reboot_cause: str | None
    # The container plan's steps, and whether nvidia is to be Docker's default runtime.
    docker_steps: list[str]
    default_runtime: bool

    @classmethod
    def of(cls, stored: dict[str, Any]) -> UpgradePlan:
        software_sets = {name: SoftwareSet(**stored[name]) for name in ("old", "new")}
        return cls(**{**stored, **software_sets, "before": Before.of(stored["before"])})


@dataclass
class Upgrade(Progress):
    driver_from: str = ""
    driver_to: str = ""
    # Its plan. At the step `plan`, that of an earlier attempt which left the host broken.
    intent: UpgradePlan | None = None
    # The units that we have stopped, in that order.
    stopped: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> Upgrade:
        return super().of({**stored, "intent": stored["intent"] and UpgradePlan.of(stored["intent"])})

    def details(self) -> dict[str, str]:
        return {
            "driver_from": self.driver_from,
            "driver_to": self.driver_to,
            "kernel_module_from": self.intent.old.driver.kernel_module if self.intent else "",
            "kernel_module_to": self.intent.new.driver.kernel_module if self.intent else "",
        }
