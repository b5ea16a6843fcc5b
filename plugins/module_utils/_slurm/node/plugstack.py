"""plugstack.conf, which names the SPANK plugins that run around each job."""

from __future__ import annotations

import fnmatch
import glob
import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..._host.errors import Refusal
from ..._host.host import Host
from .. import conf

USUAL_NAME = "plugstack.conf"


@dataclass(frozen=True)
class Plugin:
    path: str
    is_required: bool

    @property
    def name(self) -> str:
        return os.path.basename(self.path)

    @property
    def is_pyxis(self) -> bool:
        return "pyxis" in self.name

    @property
    def is_needed(self) -> bool:
        """Without pyxis, a job that asks for a container runs on the bare host, and nothing fails."""
        return self.is_required or self.is_pyxis


def main_name(settings: Mapping[str, str]) -> str:
    stated = settings.get("PlugStackConfig", "")
    return stated if stated.startswith("/") else USUAL_NAME


def _entries(text: str) -> Iterator[tuple[str, str]]:
    for line in text.split("\n"):
        words = line.partition("#")[0].split()
        if len(words) > 1:
            yield words[0].lower(), words[1]


def plugins_in(text: str) -> list[Plugin]:
    return [Plugin(path, kind == "required") for kind, path in _entries(text) if kind in ("required", "optional")]


@dataclass(frozen=True)
class Stack:
    """The files of one host. Each is named as slurm.conf's are: from the folder of that file, or by its whole path."""

    host: Host
    folder: str
    main: str
    # Texts that stand in for what is on the disk.
    planned: Mapping[str, str] = field(default_factory=dict)

    def _matching(self, pattern: str) -> list[str]:
        found = self.host.glob(os.path.join(glob.escape(self.folder), pattern))
        names = found if os.path.isabs(pattern) else [os.path.relpath(path, self.folder) for path in found]
        return sorted({*names, *(name for name in self.planned if fnmatch.fnmatchcase(name, pattern))})

    def texts(self) -> dict[str, str]:
        found: dict[str, str] = {}
        waiting = self._matching(glob.escape(self.main))
        while waiting:
            name = waiting.pop(0)
            if name in found or self.host.path(os.path.join(self.folder, name)).is_dir():
                continue
            if len(found) == conf.MAX_FILES:
                raise Refusal(f"{self.main} includes more than the limit of {conf.MAX_FILES} files.")
            found[name] = (
                self.planned[name] if name in self.planned else conf.read(self.host, os.path.join(self.folder, name))
            )
            for kind, pattern in _entries(found[name]):
                if kind == "include":
                    waiting += self._matching(os.path.normpath(os.path.join(os.path.dirname(name), pattern)))
        return found


def plugins(texts: Mapping[str, str]) -> list[Plugin]:
    return [plugin for text in texts.values() for plugin in plugins_in(text)]


def _load_error(host: Host, plugin: Plugin, folders: Sequence[str]) -> str | None:
    """srun loads the plugins before it prints its help, and asks no controller for that."""
    with tempfile.TemporaryDirectory() as name:
        config, stack = Path(name, "slurm.conf"), Path(name, USUAL_NAME)
        stack.write_text(f"required {plugin.path}\n")
        lines = ["ClusterName=trial", "SlurmctldHost=localhost", f"PlugStackConfig={stack}"]
        if folders:
            lines.append(f"PluginDir={':'.join(folders)}")
        config.write_text("".join(f"{line}\n" for line in lines))
        said = host.run("srun", "--help", env={"SLURM_CONF": str(config)}).err
    rejected = re.search(r"error: spank: \S+: (.*)", said) if "Failed to load plugin" in said else None
    return f"does not load here ({rejected[1]}); it must be built for this Slurm release" if rejected else None


def problem(host: Host, plugin: Plugin, folders: Sequence[str]) -> str | None:
    """Why this host cannot use the plugin. With no `folders`, one that is named without its path cannot be sought."""
    places = [plugin.path] if os.path.isabs(plugin.path) else [os.path.join(each, plugin.path) for each in folders]
    if places and not any(map(host.exists, places)):
        return "is not on this host"
    return _load_error(host, plugin, folders) if host.which("srun") else None
