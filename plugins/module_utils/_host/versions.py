"""Dotted versions. They compare as numbers and keep their spelling: 580.95.05."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from .errors import Refusal

DOTTED = re.compile(r"[0-9]{1,9}(\.[0-9]{1,9}){0,3}")


@dataclass(frozen=True, order=True)
class Version:
    parts: tuple[int, ...]
    text: str = field(compare=False)

    @classmethod
    def of(cls, text: str) -> Version:
        return cls(tuple(int(part) for part in text.split(".")), text)

    @classmethod
    def find(cls, text: str) -> Version | None:
        """The upstream version in a package's version or a program's banner."""
        found = DOTTED.search(re.sub(r"^[0-9]+:", "", text))
        return cls.of(found[0]) if found else None

    @property
    def major(self) -> int:
        return self.parts[0]

    def within(self, prefix: Version) -> bool:
        return self.parts[: len(prefix.parts)] == prefix.parts

    def reaches(self, floor: Version) -> bool:
        """Whether it is `floor` or later. A bare branch counts as its newest release."""
        return self.parts >= floor.parts[: len(self.parts)]

    def __str__(self) -> str:
        return self.text


def stated(value: object, name: str, example: str, largest_minor: int) -> Version | None:
    """A version as the user gave it. YAML reads 12.10 as 12.1, so a float passes only if no zero can be missing."""
    if value is None or value == "":
        return None
    text = str(value).strip()
    if not DOTTED.fullmatch(text):
        raise Refusal(f'{name} must be a version such as "{example}", not {text[:80]!r}.')
    version = Version.of(text)
    if isinstance(value, float) and 0 < version.parts[1] * 10 <= largest_minor:
        readings = [text + "0" * zeros for zeros in range(4) if version.parts[1] * 10**zeros <= largest_minor]
        quoted = " or ".join(f'"{reading}"' for reading in readings)
        raise Refusal(
            f"{name} needs quotes: YAML reads {' and '.join(readings)} as the same number. "
            f"Write the one that you mean: {quoted}."
        )
    return version


def natural(text: str) -> list[int]:
    """Orders kernel releases and package versions by their numbers: 5.14.0-70 comes before 5.14.0-427."""
    return [int(number) for number in re.findall(r"[0-9]+", text)]
