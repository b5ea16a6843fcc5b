"""Config files of which a node may have its own version. A copy that we made follows the controller's."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ..._host import files, stored
from ..._host.host import Host
from .. import conf
from ..controller.controller_info import MUNGE_KEY, OPTIONAL_FILES, Controller
from . import drop_in, plugstack
from .slurmd_setup import SlurmdSetup

# The digests that each of our copies may have, by path. Two, since a run may end before or after its write.
RECORD = Path("/var/lib/gpufleet/slurm-copies.json")
FORMAT = 1
# 1.2.0 kept no record. It wrote its copies after the drop-in, and just before the munge key.
SECONDS_BEFORE_KEY = 2


def _recorded(host: Host) -> dict[str, list[str]]:
    advice = "Remove it; the copies then count as your own."
    values = stored.load(host, RECORD, FORMAT, {"digests": stored.OBJECT}, advice)
    return dict(values["digests"]) if values else {}


def _is_from_first_join(host: Host, path: str) -> bool:
    try:
        unit_time, copy_time, key_time = (host.path(each).stat().st_mtime for each in (drop_in.PATH, path, MUNGE_KEY))
    except OSError:
        return False
    return unit_time <= copy_time <= key_time <= copy_time + SECONDS_BEFORE_KEY


def _digest(host: Host, path: str) -> str | None:
    return files.digest(host.read_bytes(path))


def is_ours(host: Host, path: str) -> bool:
    recorded = _recorded(host)
    if path in recorded:
        return _digest(host, path) in recorded[path]
    return os.path.basename(path) in OPTIONAL_FILES and _is_from_first_join(host, path)


def record_copies(setup: SlurmdSetup, planned: Mapping[str, bytes]) -> None:
    """Call it before the files are written. It also records the copies of 1.2.0, which only their times identify."""
    host, recorded = setup.host, _recorded(setup.host)
    former = (path for path in map(setup.config_path, OPTIONAL_FILES) if path not in recorded and is_ours(host, path))
    digests = {**recorded, **{path: [str(_digest(host, path))] for path in former}}
    for name, data in planned.items():
        path = setup.config_path(name)
        digests[path] = list(filter(None, [_digest(host, path), files.digest(data)]))
    if digests != recorded:
        stored.save(host, RECORD, FORMAT, {"digests": digests})


@dataclass(frozen=True)
class Outdated:
    """The copies to write and to remove. Jobs read them at each step, so they change only on an idle node."""

    written: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return [*self.written, *self.removed]


def differing(setup: SlurmdSetup, digests: Mapping[str, str], names: Iterable[str]) -> list[str]:
    return [name for name in names if name in digests and _digest(setup.host, setup.config_path(name)) != digests[name]]


def plugstack_texts(setup: SlurmdSetup, controller: Controller, written: Iterable[str] = ()) -> dict[str, str]:
    """The plugstack files that slurmd reads here, once those `written` are the controller's."""
    served = [plugstack.USUAL_NAME] if setup.configless else []
    if setup.configless and controller.serves_includes:
        served += [name for name in controller.plugstack if not os.path.isabs(name)]
    planned = {name: controller.plugstack[name] for name in (*written, *served) if name in controller.plugstack}
    return plugstack.read(setup.host, setup.config_in_use, controller.settings, planned)


def _outdated_plugstack(setup: SlurmdSetup, controller: Controller) -> Outdated:
    wanted, present = plugstack.plugins(controller.plugstack), plugstack_texts(setup, controller)
    ours = [name for name in present if is_ours(setup.host, setup.config_path(name))]
    site_plugins = {plugin.name for name in present.keys() - ours for plugin in plugstack.plugins_in(present[name])}
    is_complete = {plugin.name for plugin in wanted} <= site_plugins

    def may_write(name: str) -> bool:
        if name in ours:
            return True
        plugins = plugstack.plugins_in(controller.plugstack[name])
        if is_complete or any(plugin.name in site_plugins for plugin in plugins):
            return False
        # Debian's package brings a file that loads nothing.
        return not site_plugins or not setup.host.exists(setup.config_path(name))

    local = [name for name in controller.plugstack if os.path.isabs(name) or setup.keeps_config]
    written = list(filter(may_write, differing(setup, controller.plugstack_digests, local)))
    # slurmd does not start without a plugin that is required.
    folders = setup.plugin_folders(controller)
    if written and any(plugin.is_required and plugstack.problem(setup.host, plugin, folders) for plugin in wanted):
        return Outdated()
    return Outdated(written, [name for name in ours if name not in controller.plugstack])


def find_outdated(setup: SlurmdSetup, controller: Controller | None) -> Outdated:
    if not controller:
        return Outdated()
    changed = differing(setup, controller.digests, OPTIONAL_FILES if setup.keeps_config else ())
    stack = _outdated_plugstack(setup, controller)
    ours = [name for name in changed if is_ours(setup.host, setup.config_path(name))]
    return Outdated([*ours, *stack.written], stack.removed)


def own_versions(setup: SlurmdSetup, controller: Controller, outdated: Outdated) -> list[str]:
    """The node's own files that say something else than the controller's."""
    names = [] if setup.configless else differing(setup, controller.digests, OPTIONAL_FILES)
    paths = {name: setup.config_path(name) for name in names if name not in outdated.written}
    texts = {name: conf.read(setup.host, path) for name, path in paths.items() if setup.host.exists(path)}
    return [name for name, text in texts.items() if conf.fingerprint(text) != controller.fingerprints.get(name)]
