"""The variables of the nvidia_driver role, and what they ask of this host's driver."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..._host import versions, wording
from ..._host.errors import Refusal
from ..._host.versions import Version
from .. import table
from ..gpu import hardware
from ..gpu.facts import Facts
from ..gpu.hardware import Gpu
from .choice import DriverRequirements

MAX_ITEMS = 64
# Lists the jobs, containers and processes that a change would disturb.
RunningWork = Callable[[], list[str]]


def listed(value: object, name: str) -> list[object]:
    if len(items := wording.as_list(value)) > MAX_ITEMS:
        raise Refusal(f"{name} has more than {MAX_ITEMS} items.")
    return items


def named_gpus(value: object) -> tuple[Gpu, ...]:
    return tuple(map(hardware.identify, listed(value, "nvidia_driver_gpus")))


def is_data_centre(facts: Facts, gpus: Sequence[Gpu]) -> bool:
    """No GPU is a desktop or workstation card."""
    return not facts.kernel.display_gpus and not any(re.fullmatch(table.WORKSTATION_MODELS, gpu.label) for gpu in gpus)


def _release(value: object, name: str) -> Version:
    version = versions.stated(value, name, "12.4", largest_minor=19)
    if not version or len(version.parts) not in (2, 3) or version.major > 99:
        raise Refusal(f'{name} takes CUDA releases such as "12.4" or "12.4.1", not {value!r}.')
    return version


@dataclass(frozen=True)
class DriverRequest:
    state: str
    version: object
    cuda_version: object
    cuda_toolkits: object
    cuda_default: object
    cuda_compat: bool
    kernel_module: str
    kernel_updates: str
    module_options: Mapping[str, Any]
    peermem: str
    source: str
    repo_url: str
    repo_fingerprint: str
    proxy: str
    persistence: bool
    allow_replace: bool
    allow_reboot: bool
    allow_reset: bool = False
    # The GPUs that the user has named, for an image.
    gpus: tuple[Gpu, ...] = ()

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> DriverRequest:
        return cls(**{**options, "gpus": named_gpus(options["gpus"])})

    @property
    def toolkits(self) -> list[Version]:
        """The default comes first."""
        name = "nvidia_driver_cuda_toolkits"
        wanted = list(dict.fromkeys(_release(item, name) for item in listed(self.cuda_toolkits, name)))
        if len({version.parts[:2] for version in wanted}) < len(wanted):
            raise Refusal(f"{name} names two updates of one release, which share a folder. Keep one.")
        if self.cuda_default in (None, ""):
            return wanted
        default = _release(self.cuda_default, "nvidia_driver_cuda_default").parts[:2]
        if not any(version.parts[:2] == default for version in wanted):
            raise Refusal(f"nvidia_driver_cuda_default is {self.cuda_default}, which {name} does not list.")
        return sorted(wanted, key=lambda version: version.parts[:2] != default)

    def fabrics(self, facts: Facts) -> frozenset[str]:
        return frozenset(filter(None, [facts.kernel.fabric, *(gpu.fabric for gpu in self.gpus)]))

    def requirements(self, facts: Facts) -> DriverRequirements:
        own = [hardware.by_device_id(int(device.pci_id[5:], 16)) for device in facts.own_devices if device.pci_id]
        if not own and not self.gpus:
            raise Refusal(
                "This host has no NVIDIA GPU of its own on the PCI bus. Leave it out of the play, or to build an image "
                "name the cards in nvidia_driver_gpus."
            )
        gpus = [*own, *self.gpus]
        prefix = "nvidia_driver_"
        requirements = DriverRequirements.stated(gpus, self.cuda_version, self.version, self.kernel_module, prefix)
        cuda = max(filter(None, [requirements.cuda, *self.toolkits]), default=None)
        if self.cuda_compat and (not cuda or len(cuda.parts) < 2):
            raise Refusal('nvidia_driver_cuda_compat needs a release such as "13.0" in nvidia_driver_cuda_version.')
        return replace(requirements, cuda=cuda, compat=self.cuda_compat and is_data_centre(facts, gpus))
