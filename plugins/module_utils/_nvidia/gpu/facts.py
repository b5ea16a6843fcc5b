"""The GPUs and the driver of a host, from the kernel and nvidia-smi together."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace

from ..._host import commands, wording
from ..._host.errors import FleetError
from ..._host.host import Host
from . import fabric, hardware, ignore_list, kernel, smi
from .ignore_list import IgnoreList
from .kernel import Kernel
from .pci import PASSED_THROUGH
from .smi import Device


@dataclass(frozen=True)
class Facts:
    kernel: Kernel
    # Neither these nor the report have the ignored cards.
    devices: tuple[Device, ...]
    report: smi.Report | None = None
    # Why there is no report, if nvidia-smi was asked.
    smi_failure: str | None = None
    lacks_fabric_manager: bool = False
    smi_answer: commands.Result | None = None
    ignored: tuple[Device, ...] = ()
    # The ignored cards that the driver lists, so that CUDA and the schedulers' own detection find them.
    listed_ignored: tuple[Device, ...] = ()
    # Also of ignored cards that have left the bus.
    ignored_addresses: frozenset[str | None] = frozenset()
    # Such a card can keep CUDA from starting for the others.
    ignored_card_failed: bool = False

    @property
    def ignores_all(self) -> bool:
        return bool(self.ignored and not self.own_devices)

    @property
    def all_ignored_problem(self) -> str:
        cards = wording.some(map(ignore_list.describe, self.ignored), 16)
        return f"{ignore_list.VARIABLE} ignores every GPU of this host: {cards}."

    @property
    def listed(self) -> list[Device]:
        """All GPUs that the driver lists, ignored or not, in PCI order."""
        seen = [each for each in self.own_devices if each not in self.unseen]
        return sorted([*seen, *self.listed_ignored], key=_pci_order)

    @property
    def own_devices(self) -> tuple[Device, ...]:
        """The GPUs that are not handed to a guest."""
        return tuple(device for device in self.devices if device.kernel_driver not in PASSED_THROUGH)

    @property
    def loaded(self) -> str | None:
        if self.kernel.loaded:
            return str(self.kernel.loaded.version)
        return self.report.driver_version if self.report else None

    @property
    def installed(self) -> str | None:
        on_disk = [str(driver.version) for driver in self.kernel.on_disk]
        if on_disk:
            return self.loaded if self.loaded in on_disk else on_disk[-1]
        library = re.search(r"NVML library version: ([0-9.]+)", self.smi_failure or "")
        return library[1] if library else self.report.driver_version if self.report else None

    @property
    def problems(self) -> list[str]:
        return list(_problems(self))

    @property
    def answers(self) -> bool:
        """Every GPU can take a job: nvidia-smi answers for it, the driver has not given it up, and its fabric is up."""
        complete = self.report and not self.smi_failure and not self.report.fabric_states and not self.unusable
        return bool(complete and self.own_devices and not self.unseen and not self.lacks_fabric_manager)

    @property
    def unusable(self) -> list[smi.Vitals]:
        """The GPUs that nvidia-smi lists, and that cannot take a job."""
        return [gpu for gpu in self.report.vitals if gpu.obstacle] if self.report else []

    @property
    def unseen(self) -> list[Device]:
        seen = {device.pci_address for device in self.report.devices} if self.report else set()
        return [device for device in self.own_devices if device.pci_address not in seen]

    @property
    def unseen_models(self) -> list[Device]:
        """Unlisted cards of another model than any that the driver lists. It may be too new for them."""
        models = {device.pci_id for device in self.listed}
        return [device for device in self.unseen if models and device.pci_id not in models]

    def as_dict(self) -> dict[str, object]:
        module = self.kernel.loaded or next(reversed(self.kernel.on_disk), None)
        return {
            "devices": [asdict(device) for device in self.devices],
            "ignored_devices": [asdict(device) for device in self.ignored],
            "driver": {
                "loaded": self.loaded,
                "installed": self.installed,
                "kernel_module": module and module.kernel_module,
                "cuda_version": self.report and self.report.cuda_version,
            },
            "problems": self.problems,
            "ready": self.answers,
        }


def _problems(facts: Facts) -> Iterator[str]:
    if facts.ignores_all:
        yield facts.all_ignored_problem
    if facts.kernel.nouveau and facts.own_devices:
        yield "nouveau is loaded, and keeps NVIDIA's driver from the GPUs."
    if facts.own_devices and not (facts.installed or facts.report or facts.smi_failure):
        yield f"No NVIDIA driver is installed for kernel {facts.kernel.release}."
    elif facts.own_devices and not facts.loaded and not facts.report:
        yield "The NVIDIA driver is not loaded."
    if facts.loaded and facts.installed and facts.loaded != facts.installed:
        yield f"Driver version mismatch: {facts.loaded} is loaded and {facts.installed} is installed. A reboot is due."
    if facts.smi_failure:
        yield facts.smi_failure
    if facts.report:
        for device in facts.unseen:
            yield f"The GPU at {device.pci_address} is on the PCI bus, but the driver does not list it."
        for device in facts.unseen_models:
            yield ignore_list.how_to_ignore(device.pci_address)
        for gpu in facts.unusable:
            yield f"The GPU at {gpu.device.pci_address} cannot run a job: {gpu.obstacle}."
        for state in facts.report.fabric_states:
            yield f"The NVSwitch fabric is not ready: {state}."
    if facts.lacks_fabric_manager:
        yield "The GPUs are joined by NVSwitches and fabric manager does not run, so CUDA cannot start."


def _pci_order(device: Device) -> tuple[int, ...]:
    return tuple(int(part, 16) for part in re.split(r"[:.]", device.pci_address)) if device.pci_address else (1 << 32,)


def merge(on_bus: Iterable[Device], described: Iterable[Device]) -> tuple[Device, ...]:
    undescribed = {device.pci_address: device for device in on_bus}
    devices = []
    for device in described:
        seen = undescribed.pop(device.pci_address, Device())
        devices.append(replace(device, pci_id=seen.pci_id or device.pci_id, kernel_driver=seen.kernel_driver))
    return tuple(sorted(map(_with_architecture, [*devices, *undescribed.values()]), key=_pci_order))


def _with_architecture(device: Device) -> Device:
    known = hardware.architecture_of(int(device.pci_id[5:], 16)) if device.pci_id else None
    return replace(device, architecture=known.name) if known else device


def _ask(host: Host, seen: Kernel, timeout: float, *options: str) -> Facts:
    # nvidia-smi would load the module, and looking must change nothing.
    if not seen.loaded and (seen.gpus or not host.which("nvidia-smi")):
        return Facts(seen, merge(seen.gpus, []))
    answer = host.run("nvidia-smi", "-q", "-x", *options, timeout=timeout)
    if answer.timed_out:
        hang = f"nvidia-smi hung and timed out: {answer.said}."
        return Facts(seen, merge(seen.gpus, []), smi_failure=hang, smi_answer=answer)
    try:
        # With one GPU at fault it exits non-zero and may still describe the others.
        if not answer.ok and "<gpu " not in answer.out:
            raise FleetError(f"nvidia-smi failed with exit code {answer.code}: {' '.join(answer.said.split())[:500]}")
        report = smi.parse(answer.out)
    except FleetError as error:
        devices = merge(seen.gpus, kernel.described_by_driver(host))
        return Facts(seen, devices, smi_failure=str(error), smi_answer=answer)
    failure = None if answer.code in (0, smi.INFOROM_CORRUPT) else f"nvidia-smi failed with exit code {answer.code}."
    # Before Hopper nvidia-smi looks healthy without it.
    lacks_manager = seen.fabric in fabric.MANAGED and not fabric.manager_runs(host)
    return Facts(seen, merge(seen.gpus, report.devices), report, failure, lacks_manager, answer)


def _all_cards(host: Host, found: Facts) -> tuple[Device, ...]:
    """The module may know a card that nvidia-smi leaves out, such as a lost or an excluded one."""
    if not (found.report and found.unseen):
        return found.devices
    unseen = {device.pci_address for device in found.unseen}
    described = [device for device in kernel.described_by_driver(host) if device.pci_address in unseen]
    return merge(found.kernel.gpus, [*found.report.devices, *described])


def _without(found: Facts, ignored: tuple[Device, ...], absent: Iterable[str]) -> Facts:
    addresses, report = frozenset(device.pci_address for device in ignored), found.report
    listed = {device.pci_address for device in report.devices} if report else set()
    failed = bool(report and any(gpu.obstacle for gpu in report.vitals if gpu.device.pci_address in addresses))
    if report:
        report = replace(report, vitals=tuple(gpu for gpu in report.vitals if gpu.device.pci_address not in addresses))
    return replace(
        found,
        kernel=replace(found.kernel, display_gpus=found.kernel.display_gpus - addresses),
        devices=tuple(device for device in found.devices if device.pci_address not in addresses),
        report=report,
        ignored=ignored,
        listed_ignored=tuple(device for device in ignored if device.pci_address in listed),
        ignored_addresses=addresses.union(absent),
        ignored_card_failed=failed,
    )


def read(host: Host, timeout: float = 30, ignoring: IgnoreList | None = None) -> Facts:
    """Without `ignoring`, the host's own copy of gpufleet_ignored_gpus counts."""
    ignoring = ignore_list.on_host(host) if ignoring is None else ignoring
    found = _ask(host, kernel.read(host), timeout)
    if not ignoring:
        return found
    ignored, absent = ignoring.select(_all_cards(host, found)), ignoring.absent_addresses(found.devices)
    rest, answer = _without(found, ignored, absent), found.smi_answer
    if not (ignored and rest.own_devices and found.smi_failure and answer) or answer.timed_out:
        return rest
    # One lost card makes nvidia-smi fail for all, unless it is asked for the others by index. For an address or a UUID
    # it looks at every card.
    driven = [device for device in found.devices if device.kernel_driver == "nvidia"]
    others = [str(index) for index, device in enumerate(driven) if device in rest.own_devices]
    if len(others) in (0, len(driven)):
        return rest
    second = _without(_ask(host, found.kernel, timeout, f"--id={','.join(others)}"), ignored, absent)
    return replace(second, ignored_card_failed=True)
