"""What an upgrade set out to do on this host and how far it is, kept in the maintenance record."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any

from ..._host import node_holds, record
from ..._host.errors import Refusal
from ..._host.host import Host
from ..._host.stored import Damaged
from ..._nvidia.gpu.gpu_settings import Saved
from ..._nvidia.toolkit.cdi_choices import Choices
from .software_set import SoftwareSet

FORMAT = 1
# The phases that are stored. Only the first is open.
WORKING, BUSY, BLOCKED = "working", "busy", "blocked"
UPGRADED, ROLLED_BACK, BROKEN = "upgraded", "rolled_back", "broken"
# The step before anything is disturbed, and the one that ends with the process.
PLAN, REBOOT = "plan", "reboot"


@dataclass(frozen=True)
class Before:
    """What the host had, and must have again on either side."""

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
        pairs = [(uuid, path) for uuid, path in stored["device_files"]]
        cdi = {path: Choices.of(each) for path, each in stored.get("cdi", {}).items()}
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
        sides = {name: SoftwareSet(**stored[name]) for name in ("old", "new")}
        return cls(**{**stored, **sides, "before": Before.of(stored["before"])})


@dataclass
class Upgrade:
    run: str
    phase: str = WORKING
    step: str = PLAN
    message: str = ""
    driver_from: str = ""
    driver_to: str = ""
    # At the step `plan`, that of an earlier attempt which left the host broken.
    intent: UpgradePlan | None = None
    # The units that we have stopped, in that order.
    stopped: list[str] = field(default_factory=list)
    # Whether files or packages may differ from the old side's.
    touched: bool = False
    # Why it is going back.
    failure: str | None = None
    # The boots that it has run in, since it last turned round.
    boots: list[str] = field(default_factory=list)
    rebooted_from: str | None = None

    def save(self, host: Host) -> None:
        record.update(host, upgrade={"format": FORMAT, **asdict(self)})

    def end(self, host: Host, phase: str, message: str) -> None:
        self.phase, self.message = phase, message
        self.save(host)


def boot_id(host: Host) -> str:
    return host.peek("/proc/sys/kernel/random/boot_id")


def load(host: Host) -> Upgrade | None:
    if not (stored := record.load(host).upgrade):
        return None
    try:
        values = dict(stored)
        if (found := values.pop("format")) != FORMAT:
            raise Refusal(f"{record.PATH} has an upgrade of format {found}. Finish it with the release that began it.")
        return Upgrade(**{**values, "intent": values["intent"] and UpgradePlan.of(values["intent"])})
    except (ValueError, KeyError, TypeError) as error:
        raise Damaged(record.PATH, f"its upgrade cannot be read ({error!r})", record.WAY_OUT) from error


def refuse_while_unfinished(host: Host) -> None:
    if (upgrade := load(host)) and upgrade.phase == WORKING:
        holder = f" It is held by {hold}." if (hold := node_holds.find(host)) else ""
        raise Refusal(
            f"A driver upgrade of this host is unfinished, at its step `{upgrade.step}`.{holder} "
            "Let it end, or run the playbook upgrade_driver again, which finishes it."
        )
