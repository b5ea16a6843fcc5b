"""From a PCI id, a model or an EC2 instance type to what that GPU needs of a driver."""

from __future__ import annotations

import difflib
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from ..._host.errors import Refusal
from .. import table

NEWEST = table.ARCHITECTURES[-1]


@dataclass(frozen=True)
class Gpu:
    label: str
    architecture: table.Architecture
    open_only: bool = False
    warning: str | None = None
    # Known from an instance type, a board or the model. On a host, the PCI bus tells.
    fabric: str | None = None
    needs_grid: bool = False

    @property
    def kernel_modules(self) -> tuple[str, ...]:
        return (table.OPEN,) if self.open_only else self.architecture.kernel_modules

    def __str__(self) -> str:
        return f"{self.label} ({self.architecture.name})"


def architecture_of(device_id: int) -> table.Architecture | None:
    known = (each for each in table.ARCHITECTURES for low, high in each.device_ids if low <= device_id <= high)
    return next(known, None)


def _newer_than_table(label: str) -> Gpu:
    warning = f"{label} is not in this collection's table; the rules for {NEWEST.name} are used."
    return Gpu(label, NEWEST, warning=warning)


def label_of(device_id: int) -> str:
    return next((name for name, known in table.MODELS.items() if known == device_id), f"10de:{device_id:04x}")


def by_device_id(device_id: int, label: str | None = None) -> Gpu:
    label = label or label_of(device_id)
    if architecture := architecture_of(device_id):
        fabric = table.MULTI_NODE if device_id in table.MULTI_NODE_DEVICES else None
        return Gpu(label, architecture, device_id in table.GRACE_HOPPER, fabric=fabric)
    if device_id < table.FIRST_OPEN_DEVICE:
        raise Refusal(f"{label} is not a GPU that driver 470 or later supports; Kepler is the oldest that is.")
    return _newer_than_table(label)


def _on_hgx_board(model: str) -> Gpu:
    device_id = table.MODELS[model]
    gpu = by_device_id(device_id, model)
    switches = table.NVLINK5 if device_id >= table.FIRST_NVLINK5_DEVICE else table.NVSWITCH
    return replace(gpu, fabric=gpu.fabric or switches)


def _by_instance_type(text: str) -> Gpu | None:
    family = text.partition(".")[0]
    if family in table.EC2_FAMILIES:
        model = table.EC2_FAMILIES[family]
        if re.fullmatch(table.EC2_WITH_SWITCHES, text):
            return _on_hgx_board(model)
        gpu = by_device_id(table.MODELS[model], model)
        grid = f"{family} has a slice of a GPU, which needs AWS's GRID build of the driver."
        return replace(gpu, warning=grid, needs_grid=True) if family in table.EC2_NEEDS_GRID else gpu
    unknown = re.fullmatch(r"(p|gr|g)([0-9]{1,2})[\w-]*\.[\w-]+", text)
    if unknown and int(unknown[2]) >= table.EC2_NEWEST_GENERATION[unknown[1]]:
        return _newer_than_table(text)
    return None


def _by_model(text: str) -> Gpu | None:
    words = " ".join(re.findall(r"[A-Z0-9]+", text.upper()))
    # "GH200" must not pass for "H200", nor "Quadro P400" for "P40".
    for model in sorted(table.MODELS, key=len, reverse=True):
        if re.search(rf"\b{model.replace(' ', ' ?')}\b", words):
            on_board = re.search(r"\b[HD]GX\b", words)
            return _on_hgx_board(model) if on_board else by_device_id(table.MODELS[model], model)
    return None


def identify(given: object) -> Gpu:
    """Also takes a device from nvidia_gpu_facts."""
    if isinstance(given, Mapping):
        given = given.get("pci_id") or given.get("name")
    text = str(given).strip().lower()[:200]
    # A bare id starts with a digit, which tells it from models such as a100 and b200.
    if pci := re.fullmatch(r"(?:10de:|0x|(?=[0-9]))([0-9a-f]{4})(?:10de)?", text):
        device_id = int(pci[1], 16)
        if not isinstance(given, str) and not architecture_of(device_id):
            raise Refusal(f'The GPU {given} needs quotes: YAML reads 0x1eb8 as a number. Write "10de:1eb8".')
        return by_device_id(device_id)
    # p6-b200 names a model too, and the instance type says more.
    if gpu := (text.partition(".")[0] not in table.EC2_FAMILIES and _by_model(text)) or _by_instance_type(text):
        return gpu
    near = difflib.get_close_matches(text, [name.lower() for name in (*table.MODELS, *table.EC2_FAMILIES)], n=3)
    raise Refusal(
        f"{text!r} is no NVIDIA GPU that this collection knows. {'Nearest: ' + ', '.join(near) + '. ' if near else ''}"
        'Give a PCI id ("10de:1eb8"), a model ("T4") or an EC2 GPU instance type ("g4dn.xlarge").'
    )
