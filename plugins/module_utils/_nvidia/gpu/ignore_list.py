"""The cards that a site leaves out of everything: gpufleet_ignored_gpus, and its copy on the host."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum

from ..._host import stored, wording
from ..._host.errors import Refusal
from ..._host.host import Host
from .. import table
from . import smi
from .smi import Device

VARIABLE = "gpufleet_ignored_gpus"
PATH = "/etc/gpufleet/ignored-gpus.json"
FORMAT = 1
KINDS = {"entries": stored.LIST, "cards": stored.LIST}
WAY_OUT = "Run site, which writes it anew."
REMEMBERED = ("pci_address", "pci_id", "uuid", "name")
MAX_ENTRIES = 1024
ARGUMENTS = {"ignored_gpus": {"type": "list", "elements": "raw"}}
FORMS = 'a PCI address ("0000:65:00.0"), a whole UUID ("GPU-..."), a model ("T400") or a PCI id ("10de:1fb2")'


class Kind(Enum):
    ADDRESS = "PCI address"
    UUID = "UUID"
    PCI_ID = "PCI id"
    MODEL = "model"


def _words(text: str) -> str:
    return " ".join(re.findall(r"[a-z0-9]+", text.lower()))


def _model_names(device: Device) -> list[str]:
    """Until the driver has named a card, only the table can."""
    known = [name for name, device_id in table.MODELS.items() if device.pci_id == f"10de:{device_id:04x}"]
    return [device.name or "", *known]


@dataclass(frozen=True)
class Entry:
    text: str
    kind: Kind
    # In the spelling that is compared.
    key: str

    @classmethod
    def of(cls, given: object) -> Entry:
        if not isinstance(given, str):
            raise Refusal(
                f"{VARIABLE} has the entry {given!r:.80}, which is not text. Put each entry in quotes: YAML reads a "
                "bare 0000:01:00.0 as a number."
            )
        text = given.strip()
        plain = text.lower()
        # lspci leaves out the domain.
        if address := smi.pci_address(plain) or smi.pci_address(f"0000:{plain}"):
            return cls(text, Kind.ADDRESS, address)
        if re.fullmatch(r"gpu-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", plain):
            return cls(text, Kind.UUID, plain)
        if re.fullmatch(r"10de:[0-9a-f]{4}", plain):
            return cls(text, Kind.PCI_ID, plain)
        # A short number would be an index, which changes when a card is lost.
        if re.search(r"^(gpu|mig)-|[:*?]|^[0-9]{1,2}$", plain) or not _words(plain) or not text.isprintable():
            raise Refusal(f"{VARIABLE} has the entry {text[:80]!r}. An entry is {FORMS}.")
        return cls(text, Kind.MODEL, _words(plain))

    def matches(self, device: Device) -> bool:
        if self.kind is Kind.MODEL:
            # Whole words, so that T4 is not found in T400.
            return any(f" {self.key} " in f" {_words(name)} " for name in _model_names(device))
        values = {Kind.ADDRESS: device.pci_address, Kind.UUID: device.uuid, Kind.PCI_ID: device.pci_id}
        return self.key == (values[self.kind] or "").lower()


def describe(device: Device) -> str:
    return f"{device.name or device.pci_id or 'GPU'} at {device.pci_address}"


def how_to_ignore(address: str | None) -> str:
    return f'If no job is to use this card, add "{address}" to {VARIABLE} and run site.'


@dataclass(frozen=True)
class IgnoreList:
    entries: tuple[Entry, ...] = ()
    # The cards that matched when site last ran. A driver that has lost a card no longer tells its name or UUID.
    cards: tuple[Device, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.entries)

    @property
    def keys(self) -> frozenset[str]:
        return frozenset(entry.key for entry in self.entries)

    def _recognised(self, device: Device) -> Device:
        for card in self.cards:
            if (card.pci_address, card.pci_id) == (device.pci_address, device.pci_id):
                return replace(device, name=device.name or card.name, uuid=device.uuid or card.uuid)
        return device

    def covers(self, device: Device) -> bool:
        return any(entry.matches(device) for entry in self.entries)

    def select(self, devices: Iterable[Device]) -> tuple[Device, ...]:
        return tuple(filter(self.covers, map(self._recognised, devices)))

    def absent_addresses(self, devices: Iterable[Device]) -> set[str]:
        """The addresses of ignored cards that have left the PCI bus. The kernel's log may name them."""
        named = {entry.key for entry in self.entries if entry.kind is Kind.ADDRESS}
        named |= {card.pci_address for card in self.cards if card.pci_address and self.covers(card)}
        return named - {device.pci_address for device in devices}

    def warnings(self, devices: Sequence[Device]) -> list[str]:
        """Names the entries that match no card. That is no error: one list may serve hosts with other cards."""
        known = [self._recognised(device) for device in devices]
        unmatched = [entry for entry in self.entries if not any(map(entry.matches, known))]
        if not unmatched:
            return []
        warning = (
            f"No card of this host matches {wording.some(repr(entry.text) for entry in unmatched)} of {VARIABLE}. "
            f"It has {wording.some(map(describe, known), 16) or 'no NVIDIA GPU'}."
        )
        if any(entry.kind in (Kind.UUID, Kind.MODEL) for entry in unmatched) and not all(each.name for each in known):
            return [f"{warning} Only the driver tells UUIDs and names. For a card without them, give the PCI address."]
        return [f"{warning} If the entry is for other hosts, move it to their group."]

    def text(self, ignored: Iterable[Device]) -> str | None:
        """The host's copy. A host that ignores nothing has none."""
        cards = [{name: getattr(device, name) for name in REMEMBERED} for device in ignored]
        values = {"format": FORMAT, "entries": [entry.text for entry in self.entries], "cards": cards}
        return json.dumps(values, indent=2) + "\n" if self else None


def parse_entries(value: object) -> tuple[Entry, ...]:
    if len(items := wording.as_list(value)) > MAX_ENTRIES:
        raise Refusal(f"{VARIABLE} has more than {MAX_ENTRIES} entries.")
    return tuple({entry.key: entry for entry in map(Entry.of, items)}.values())


def load(host: Host) -> IgnoreList:
    if not (values := stored.load(host, PATH, FORMAT, KINDS, WAY_OUT)):
        return IgnoreList()
    try:
        cards = (Device(**{name: card[name] for name in REMEMBERED}) for card in values["cards"])
        found = IgnoreList(parse_entries(values["entries"]), tuple(cards))
    except (Refusal, KeyError, TypeError) as error:
        raise stored.Damaged(PATH, f"its entries or cards cannot be read ({error})", WAY_OUT) from error
    if not all(isinstance(value, (str, type(None))) for card in values["cards"] for value in card.values()):
        raise stored.Damaged(PATH, "a card has a value that is not text", WAY_OUT)
    return found


def on_host(host: Host) -> IgnoreList:
    """A file that cannot be read ignores nothing, so that it never keeps an unhealthy node from being drained."""
    with contextlib.suppress(Refusal):
        return load(host)
    return IgnoreList()


def stated(host: Host, value: object) -> IgnoreList:
    """The list that a user gives. None stands for the host's copy."""
    return on_host(host) if value is None else replace(on_host(host), entries=parse_entries(value))
