"""What a site chose when it made a CDI spec, and the options with which nvidia-ctk makes the same choices again."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

ALL = "all"
# nvidia-ctk's strategies. The group is what its option --device-id takes.
NAMING = {
    "index": re.compile(r"([0-9]+(?::[0-9]+)?)"),
    "type-index": re.compile(r"(?:gpu|mig)([0-9]+(?::[0-9]+)?)"),
    "uuid": re.compile(r"((?:GPU|MIG)-\S+)"),
}
HOOK_PROGRAMS = ("nvidia-cdi-hook", "nvidia-ctk")
# In YAML and in JSON: a key with its colon, or a value.
WORD = re.compile(r"""["'](\w+)["']\s*:|"([^"\n]*)"|'([^'\n]*)'|#.*|([^\s"',\[\]{}]+)""")


def _words(text: str) -> list[str]:
    """Nodes have no YAML parser, and the few values that matter here each follow their key."""
    found = (f"{key}:" if key else double or single or bare for key, double, single, bare in WORD.findall(text))
    return [word for word in found if word not in ("", "-")]


@dataclass(frozen=True)
class Choices:
    names: tuple[str, ...]
    # NVIDIA's hooks by name, and how many others there are.
    hooks: tuple[str, ...]
    foreign_hooks: int = 0
    hook_program: str = ""
    ldconfig: str = ""

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> Choices:
        return cls(**{**stored, "names": tuple(stored["names"]), "hooks": tuple(stored["hooks"])})

    @property
    def strategies(self) -> list[str]:
        return [strategy for strategy, form in NAMING.items() if any(map(form.fullmatch, self.names))]

    @property
    def handmade(self) -> list[str]:
        """What no option of nvidia-ctk brings back."""
        found = [f"the device name {name}" for name in self.names if name != ALL and not _device_id(name)]
        return [*found, "a hook that is not NVIDIA's"] if self.foreign_hooks else found


def _device_id(name: str) -> str | None:
    return next((found[1] for form in NAMING.values() if (found := form.fullmatch(name))), None)


def read(text: str) -> Choices:
    words = _words(text)

    def after(key: str) -> list[str]:
        return [value for word, value in zip(words, words[1:]) if word == key]

    hooks = []
    for start in (index + 1 for index, word in enumerate(words) if word == "args:"):
        command = [word for word in words[start : start + 3] if word != "hook"]
        if len(command) > 1 and command[0].rpartition("/")[2] in HOOK_PROGRAMS:
            hooks.append(command[1])
    programs = [path for path in after("path:") if path.rpartition("/")[2] in HOOK_PROGRAMS]
    return Choices(
        tuple(sorted(set(after("name:")))),
        tuple(sorted(set(hooks))),
        max(0, len(after("hookName:")) - len(hooks)),
        next(iter(programs), ""),
        next(iter(after("--ldconfig-path")), ""),
    )


def naming_options(wanted: Choices) -> list[str]:
    return [f"--device-name-strategy={strategy}" for strategy in wanted.strategies]


def correcting_options(wanted: Choices, made: Choices) -> list[str]:
    """`made` is the spec that the naming options alone give. A device that is gone is not asked for."""
    options = [f"--disable-hook={hook}" for hook in made.hooks if hook not in wanted.hooks]
    options += [f"--enable-hook={hook}" for hook in wanted.hooks if hook not in made.hooks]
    if wanted.hook_program not in ("", made.hook_program):
        # The older spelling, which every release takes.
        options.append(f"--nvidia-ctk-path={wanted.hook_program}")
    if wanted.ldconfig not in ("", made.ldconfig):
        options.append(f"--ldconfig-path={wanted.ldconfig}")
    if wanted.names and ALL not in wanted.names:
        options.append("--no-all-device")
    # One strategy lists each device once.
    form = next((NAMING[strategy] for strategy in wanted.strategies), None)
    present = {name: found[1] for name in made.names if form and (found := form.fullmatch(name))}
    if present.keys() - set(wanted.names):
        options += [f"--device-id={device}" for name, device in present.items() if name in wanted.names]
    return options
