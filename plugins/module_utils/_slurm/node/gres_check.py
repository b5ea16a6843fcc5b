"""Whether a gres.conf works: which GPUs slurmd takes from it, by slurmd's own rules."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from .. import conf, gres
from ..gres import Card, Detection, Gpu
from . import gpu_types


@dataclass(frozen=True)
class Hardware:
    node: str
    # In PCI order.
    cards: Sequence[Card]
    detection: Detection = field(default_factory=Detection)
    # No job may get these. AutoDetect finds them all the same.
    ignored: Sequence[Card] = ()

    def detects(self, text: str) -> bool:
        return gres.autodetect(text, self.node) in self.detection.finds_gpus

    def has_card_named(self, kind: str) -> bool:
        return any(kind.lower() in gpu_types.detected(card.name) for card in self.cards)


def flags_of(line: Mapping[str, str]) -> frozenset[str]:
    return frozenset(filter(None, line.get("flags", "").lower().split(",")))


def _is_readable(text: str, lines: Sequence[Mapping[str, str]], hardware: Hardware) -> bool:
    """Whether slurmd starts with these lines."""
    if text.startswith(conf.BOM) or gres.autodetect(text, hardware.node) in hardware.detection.fails:
        return False
    has_files, has_types = {bool(gres.files_of(line)) for line in lines}, {"type" in line for line in lines}
    # All lines have a file or none does, and so with types. Two that have neither count as duplicates.
    if len(has_files) > 1 or len(has_types) > 1 or (len(lines) > 1 and has_files == has_types == {False}):
        return False
    present = {card.file for card in (*hardware.cards, *hardware.ignored) if card.name}
    for line in lines:
        files = gres.files_of(line)
        if next(iter(line)) not in ("name", "nodename") or not present.issuperset(files):
            return False
        if files and gres.count_of(line) != len(files):
            return False
        # A line without Flags has those of the first.
        if flags_of(line) and flags_of(line) != flags_of(lines[0]):
            return False
    return True


def _merged(lines: Sequence[Mapping[str, str]], counts: Mapping[str, int]) -> list[Gpu]:
    """Takes the GPUs of each type in Gres= from its lines. A GPU for which no line names a file gets an empty one."""
    taken: list[Gpu] = []
    for kind, count in counts.items():
        matching = [line for line in lines if kind.lower() in ("", line.get("type", "").lower())]
        files = [file for line in matching for file in gres.files_of(line) or [""] * min(gres.count_of(line), count)]
        taken += (Gpu(file, kind) for file in [*files, *[""] * count][:count])
    return taken


def _detected(kinds: Iterable[str], cards: Sequence[Card]) -> list[Gpu]:
    """Longest names first, each card takes the longest type left that is part of its name."""
    left, found = sorted(kinds, key=lambda kind: (-len(kind), kind)), []
    for card in sorted(cards, key=lambda card: (-len(card.name), gpu_types.detected(card.name), card.file)):
        kind = next((kind for kind in left if kind.lower() in gpu_types.detected(card.name)), None)
        if kind is not None:
            left.remove(kind)
            found.append(Gpu(card.file, kind))
    return found


def _completed(taken: Sequence[Gpu], cards: Sequence[Card]) -> list[Gpu]:
    """AutoDetect gives a file to each GPU that has none, if it finds a card of that type."""
    result = [gpu for gpu in taken if gpu.file]
    left = sorted(set(_detected([gpu.kind for gpu in taken], cards)) - set(result), key=lambda gpu: gpu.file)
    for kind, count in Counter(gpu.kind for gpu in taken if not gpu.file).items():
        result += [gpu for gpu in left if gpu.kind == kind][:count]
    return result


def offered(text: str, hardware: Hardware, counts: Mapping[str, int]) -> list[Gpu] | None:
    """The cards with the types that slurmd gives them under these counts; None unless it offers each card once."""
    lines = gres.records(text, "gpu", hardware.node)
    # Name=GPU gives no device, unless AutoDetect puts its own record in the line's place.
    is_replaced = hardware.detects(text) and all(map(hardware.has_card_named, counts))
    if not is_replaced and any(line["name"] != "gpu" for line in lines):
        return None
    taken = _merged(lines, counts) if _is_readable(text, lines, hardware) else None
    if taken and hardware.detects(text):
        # AutoDetect may choose an ignored card for a GPU that has no file, if only after a reboot.
        if _detected([gpu.kind for gpu in taken if not gpu.file], [card for card in hardware.ignored if card.name]):
            return None
        taken = _completed(taken, hardware.cards)
    if not taken or Counter(gpu.file for gpu in taken) != Counter(card.file for card in hardware.cards):
        return None
    kinds = {gpu.file: gpu.kind for gpu in taken}
    return [Gpu(card.file, kinds[card.file]) for card in hardware.cards]


def has_registered_cards(text: str, hardware: Hardware, registered: Mapping[str, int]) -> bool:
    """Whether each GPU that the node registered with is still there, if only as an ignored card."""
    cards = [*hardware.cards, *hardware.ignored]
    taken = _merged(gres.records(text, "gpu", hardware.node), registered)
    if hardware.detects(text):
        taken = _completed(taken, cards)
    return len({gpu.file for gpu in taken} & {card.file for card in cards}) == sum(registered.values())


def works(text: str, hardware: Hardware, gpus: Sequence[Gpu]) -> bool:
    """The order of the lines is free: it only changes the numbers by which jobs know their GPUs."""
    return offered(text, hardware, Counter(gpu.kind for gpu in gpus)) == list(gpus)


def has_shards(text: str, node: str, count: int | None) -> bool:
    """With no line for them, Slurm spreads those of Gres= over the GPUs."""
    return count is None or gres.shards(text, node) in (0, count)


def _counts_stated(text: str, hardware: Hardware) -> dict[str, int]:
    lines, counts = gres.records(text, "gpu", hardware.node), Counter[str]()
    for line in lines:
        counts[line.get("type", "")] += gres.count_of(line)
    if "" not in counts:
        return counts
    return {"": len(hardware.cards)} if gres.listed(text, hardware.node) else {}


def choose_types(
    text: str, hardware: Hardware, registered: Mapping[str, int], may_be_outdated: bool, is_rejected: bool = False
) -> list[Gpu]:
    """The type of each card. Jobs ask for the `registered` ones, so those come first, and then the file's."""
    cards = hardware.cards

    def suits(kind: str, card: Card) -> bool:
        return not gpu_types.names_other_card(kind, card, cards, may_be_outdated)

    def working(counts: Mapping[str, int]) -> list[Gpu] | None:
        found = offered(text, hardware, counts) if sum(counts.values()) == len(cards) else None
        return found if found and all(suits(gpu.kind, card) for gpu, card in zip(found, cards)) else None

    if found := working(registered or _counts_stated(text, hardware)):
        return found
    in_use = list(registered)
    if is_rejected and may_be_outdated and hardware.detects(text):
        # No job can have used a type that AutoDetect does not find.
        in_use = [kind for kind in in_use if hardware.has_card_named(kind)]
    if len(in_use) == 1 and all(suits(in_use[0], card) for card in cards):
        return [Gpu(card.file, in_use[0]) for card in cards]
    return _card_by_card(cards, gres.listed(text, hardware.node), in_use, suits)


def _card_by_card(
    cards: Sequence[Card], stated: Sequence[Gpu], in_use: Sequence[str], suits: Callable[[str, Card], bool]
) -> list[Gpu]:
    by_file = {gpu.file: gpu.kind for gpu in stated}
    # Such as "big", which tells nothing of its model.
    free = [kind for kind in in_use if not any(gpu_types.fits(kind, card.name) for card in cards)]
    unnamed = {card.name for card in cards if not any(gpu_types.fits(kind, card.name) for kind in in_use)}

    def kind_of(card: Card) -> str:
        of_model = (by_file.get(other.file, "") for other in (card, *cards) if other.name == card.name)
        written = [kind for kind in of_model if kind and suits(kind, card)]
        if card.name not in unnamed:
            fitting = [kind for kind in written if kind in in_use and kind not in free]
            return gpu_types.type_of(card.name, fitting[:1] or in_use)
        if len(free) == len(unnamed) == 1 and suits(free[0], card):
            return free[0]
        return written[0] if written else gpu_types.type_of(card.name)

    return [Gpu(card.file, kind_of(card)) for card in cards]
