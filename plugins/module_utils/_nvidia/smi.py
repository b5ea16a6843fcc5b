"""Reads `nvidia-smi -q -x`, whose elements come and go between drivers."""

from __future__ import annotations

import re
from dataclasses import dataclass
from xml.etree import ElementTree

from .._host.errors import FleetError

MAX_CHARACTERS = 16 << 20


@dataclass(frozen=True)
class Device:
    name: str | None = None
    uuid: str | None = None
    pci_address: str | None = None
    pci_id: str | None = None
    minor: int | None = None
    memory_mib: int | None = None
    architecture: str | None = None
    mig_enabled: bool = False
    kernel_driver: str | None = None


@dataclass(frozen=True)
class Report:
    driver_version: str | None
    cuda_version: str | None
    devices: tuple[Device, ...]
    # What keeps the NVSwitch fabric from being ready.
    fabric_states: tuple[str, ...]


def _text(element: ElementTree.Element, *paths: str) -> str | None:
    texts = ((element.findtext(path) or "").strip() for path in paths)
    return next((text for text in texts if text and text != "N/A" and not text.startswith("[")), None)


def _match(pattern: str, text: str | None) -> str | None:
    found = re.fullmatch(pattern, text or "", re.IGNORECASE)
    return found[1].lower() if found else None


def _number(text: str | None) -> int | None:
    digits = _match(r"([0-9]{1,12})(?: MiB)?", text)
    return int(digits) if digits else None


def _device(gpu: ElementTree.Element) -> Device:
    device_id = _match(r"(?:0x)?([0-9a-f]{4})10de", _text(gpu, "pci/pci_device_id"))
    # The kernel writes the domain with four digits, nvidia-smi with eight.
    address = _match(r"(?:0000)?([0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7])", gpu.get("id"))
    return Device(
        name=_text(gpu, "product_name"),
        uuid=_text(gpu, "uuid"),
        pci_address=address,
        pci_id=device_id and f"10de:{device_id}",
        minor=_number(_text(gpu, "minor_number")),
        memory_mib=_number(_text(gpu, "fb_memory_usage/total")),
        architecture=_text(gpu, "product_architecture"),
        mig_enabled=_text(gpu, "mig_mode/current_mig") == "Enabled",
    )


def _unready_fabric(gpu: ElementTree.Element) -> str | None:
    state, status = _text(gpu, "fabric/state"), _text(gpu, "fabric/status")
    if state in ("Not Started", "In Progress"):
        return state
    return status if state == "Completed" and status != "Success" else None


def parse(xml: str) -> Report:
    if len(xml) > MAX_CHARACTERS or "<!ENTITY" in xml:
        raise FleetError("nvidia-smi's XML is over 16 MiB or defines entities, and was not read.")
    try:
        root = ElementTree.fromstring(xml.lstrip("\ufeff \t\r\n"))
    except ElementTree.ParseError as error:
        raise FleetError(f"nvidia-smi's XML cannot be read: {error}.") from error
    if root.tag != "nvidia_smi_log":
        raise FleetError(f"nvidia-smi's XML cannot be read: it starts with <{root.tag[:40]}>.")
    gpus = root.findall("gpu")
    return Report(
        # 610 brings the first name of each pair and deprecates the second.
        _match(r"([0-9.]+).*", _text(root, "kmd_version", "driver_version")),
        _match(r"([0-9.]+).*", _text(root, "cuda_umd_version", "cuda_version")),
        tuple(_device(gpu) for gpu in gpus),
        tuple(sorted({state for gpu in gpus if (state := _unready_fabric(gpu))})),
    )
