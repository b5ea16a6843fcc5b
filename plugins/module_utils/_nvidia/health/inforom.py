"""Whether a GPU's infoROM is corrupt. Only plain nvidia-smi checks that: with -q it exits with 0."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ..._host.commands import Result
from ..._host.host import Host
from ..gpu import smi

_WARNING = re.compile(r"(?m)^WARNING: infoROM is corrupted(?: at gpu (\S+))?")


@dataclass(frozen=True)
class Validation:
    # PCI addresses. None stands for a GPU that nvidia-smi does not name.
    corrupt: tuple[str | None, ...] = ()
    # Why the result is unknown.
    gap: str | None = None


def parse(answer: Result) -> Validation:
    if answer.code == smi.INFOROM_CORRUPT:
        return Validation(tuple(map(smi.pci_address, _WARNING.findall(f"{answer.out}\n{answer.err}"))) or (None,))
    if answer.ok:
        return Validation()
    cause = "hung" if answer.timed_out else f"failed with exit code {answer.code}"
    return Validation(gap=f"The infoROMs were not checked, because plain nvidia-smi {cause}.")


def read(host: Host, timeout: float) -> Validation:
    return parse(host.run("nvidia-smi", timeout=timeout))
