"""plugstack.conf, which names the SPANK plugins that run around each job."""

from __future__ import annotations

import fnmatch
import glob
import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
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


def _entries(text: str) -> Iterator[tuple[str, str]]:
    for line in text.split("\n"):
        words = line.partition("#")[0].split()
        if len(words) > 1:
            yield words[0].lower(), words[1]


def plugins_in(text: str) -> list[Plugin]:
    return [Plugin(path, kind == "required") for kind, path in _entries(text) if kind in ("required", "optional")]


def read(host: Host, slurm_conf: str, settings: Mapping[str, str], planned: Mapping[str, str]) -> dict[str, str]:
    """Returns the texts by their names: relative to slurm.conf, or absolute. `planned` overrides what is on disk."""
    folder, main = os.path.dirname(slurm_conf), settings.get("PlugStackConfig", "")
    main = main if main.startswith("/") else USUAL_NAME

    def matching(pattern: str) -> list[str]:
        paths = host.glob(os.path.join(glob.escape(folder), pattern))
        names = paths if os.path.isabs(pattern) else [os.path.relpath(path, folder) for path in paths]
        return sorted({*names, *(name for name in planned if fnmatch.fnmatchcase(name, pattern))})

    found: dict[str, str] = {}
    waiting = matching(glob.escape(main))
    while waiting:
        name = waiting.pop(0)
        if name in found or host.path(path := os.path.join(folder, name)).is_dir():
            continue
        if len(found) == conf.MAX_FILES:
            raise Refusal(f"{main} includes more than the limit of {conf.MAX_FILES} files.")
        found[name] = planned[name] if name in planned else conf.read(host, path)
        for kind, pattern in _entries(found[name]):
            if kind == "include":
                waiting += matching(os.path.normpath(os.path.join(os.path.dirname(name), pattern)))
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
    """Why this host cannot use the plugin. With no `folders`, one that is named without its path is not looked for."""
    places = [plugin.path] if os.path.isabs(plugin.path) else [os.path.join(each, plugin.path) for each in folders]
    if places and not any(map(host.exists, places)):
        return "is not on this host"
    return _load_error(host, plugin, folders) if host.which("srun") else None
