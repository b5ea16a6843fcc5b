"""Slurm's Type of a GPU. It is free text, except that AutoDetect looks for it in the card's name."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from ..gres import Card

_BRANDS = r"(?:(?:nvidia|tesla|geforce|quadro|grid)[_-]+)*"
# Types that can only mean one model: the first group is what its name must hold.
_MODELS = (r"((?:gh|gb|[abhklmptv])[0-9]+)[a-z]?", r"[gr]tx[_-]?a?([0-9]+).*")


def detected(name: str) -> str:
    """The name as AutoDetect has it. Only spaces are replaced, so Max-Q is max-q."""
    return name.lower().replace(" ", "_")


def fits(kind: str, name: str) -> bool:
    """rtx3090 and rtx_3090 both fit "GeForce RTX 3090", and a10 does not fit "A100"."""
    letters = re.findall(r"[a-z0-9]", kind.lower())
    return bool(letters and re.search("[^a-z0-9]*".join(letters) + "(?![0-9])", name.lower()))


def type_of(name: str, in_use: Iterable[str] = ()) -> str:
    """The type of a card: "NVIDIA A100-SXM4-80GB" is a100. One that jobs already ask for stays, if it fits."""
    if fitting := [kind for kind in in_use if fits(kind, name)]:
        return max(fitting, key=len)
    # No more than AutoDetect would find, and nothing that has a meaning in Gres=.
    found = re.match(rf"{_BRANDS}([a-z]*[0-9][a-z0-9]*|[a-z0-9_.-]*[a-z0-9])", detected(name.strip()))
    return found[1] if found else "nvidia"


def names_other_card(kind: str, card: Card, cards: Sequence[Card], may_be_outdated: bool) -> bool:
    """Whether the type is another card's: one beside it, or with `may_be_outdated` one that it has replaced."""
    if not kind or fits(kind, card.name):
        return False
    if any(fits(kind, other.name) for other in cards):
        return True
    models = filter(None, (re.fullmatch(pattern, kind.lower()) for pattern in _MODELS))
    return may_be_outdated and any(not fits(model[1], card.name) for model in models)
