"""slurmd's command line, with the node's description in --conf."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from ..._host import systemd

# Marks a State=DRAIN that is there for one start only.
TEMPORARY_REASON = "gpufleet-registering"


@dataclass(frozen=True)
class Options:
    dynamic: bool = False
    conf: Mapping[str, str] = field(default_factory=dict)
    others: tuple[str, ...] = ()

    @classmethod
    def of(cls, argv: Iterable[str]) -> Options:
        dynamic, conf, others = False, {}, []
        words = iter(argv)
        for word in words:
            if word == "-Z":
                dynamic = True
            elif word.partition("=")[0] == "--conf":
                text = word.partition("=")[2] if "=" in word else next(words, "")
                conf = dict(re.findall(r'(\w+)=("[^"]*"|\S*)', text))
            else:
                others.append(word)
        options = cls(dynamic, conf, tuple(others))
        return options.setting(State=None, Reason=None) if options.get("Reason") == TEMPORARY_REASON else options

    @classmethod
    def parse(cls, text: str) -> Options:
        return cls.of(systemd.split(text))

    def _value(self, short: str) -> str | None:
        for word, following in zip(self.others, (*self.others[1:], "")):
            if word.startswith(short):
                return word[len(short) :] or following
        return None

    @property
    def node_name(self) -> str | None:
        return self._value("-N")

    @property
    def config_file(self) -> str | None:
        return self._value("-f")

    @property
    def configless(self) -> bool:
        return any(word.startswith("--conf-server") for word in self.others)

    @property
    def conf_server(self) -> str | None:
        return (self._value("--conf-server") or "").lstrip("=") or None

    def served_by(self, server: str | None) -> Options:
        """None for a node that reads its own slurm.conf."""
        words, kept = iter(self.others), []
        for word in words:
            if word == "--conf-server":
                next(words, None)
            elif not word.startswith("--conf-server="):
                kept.append(word)
        return replace(self, others=(*kept, *(("--conf-server", server) if server else ())))

    def get(self, key: str) -> str | None:
        """Slurm ignores case, and takes both Feature and Features."""
        return next((value.strip('"') for name, value in self.conf.items() if _plain(name) == _plain(key)), None)

    def setting(self, **values: str | None) -> Options:
        kept = {name: value for name, value in self.conf.items() if _plain(name) not in map(_plain, values)}
        return replace(self, conf={**{name: value for name, value in values.items() if value}, **kept})

    def drained(self) -> Options:
        return self.setting(State="DRAIN", Reason=TEMPORARY_REASON)

    def __str__(self) -> str:
        conf = " ".join(f"{name}={value}" for name, value in self.conf.items())
        return shlex.join([*self.others, *(["-Z"] if self.dynamic else []), *(["--conf", conf] if conf else [])])


def _plain(key: str) -> str:
    return key.lower().replace("features", "feature")
