"""What a controller must offer before a GPU node can join it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping

from ..._host.host import Host
from ..._host.versions import Version
from .. import conf, hostlist
from ..controller import reload_risks
from ..controller.controller_info import JOB_SCRIPT, Controller, obstacles_message
from . import registration
from .registration import Mode, RegistrationRequest

RELEASES = list(map(Version.of, ("22.05", "23.02", "23.11", "24.05", "24.11", "25.05", "25.11", "26.05")))
FIRST_DYNAMIC, FIRST_WIDER_WINDOW = Version.of("22.05"), Version.of("24.11")
WIDEST_TREE = 65533
DEFAULT_REQUEST = RegistrationRequest()


def _release(text: str) -> Version:
    return Version.of(".".join(str(Version.find(text) or "0").split(".")[:2]))


def _listed(controller: Controller, key: str) -> list[str]:
    return [item for item in controller.settings.get(key, "").split(",") if item not in ("", "(null)")]


def missing_lines(
    controller: Controller, node: str, request: RegistrationRequest = DEFAULT_REQUEST, configless: bool = False
) -> list[str]:
    settings, lines = controller.settings, []
    kinds = _listed(controller, "GresTypes")
    if lacking := [kind for kind in (("gpu", "shard") if request.shards else ("gpu",)) if kind not in kinds]:
        lines.append(f"GresTypes={','.join([*kinds, *lacking])}")
    if configless and not reload_risks.serves_config(settings):
        parameters = [*_listed(controller, "SlurmctldParameters"), "enable_configless"]
        lines.append(f"SlurmctldParameters={','.join(parameters)}")
    joins_dynamically = request.mode is Mode.DYNAMIC and node not in hostlist.expand(controller.dynamic_nodes)
    if (joins_dynamically or request.shards) and settings.get("SelectType") != "select/cons_tres":
        lines.append("SelectType=select/cons_tres")
    if not joins_dynamically:
        return lines
    known = hostlist.expand(f"{controller.static_nodes},{controller.dynamic_nodes}")
    room = settings.get("MaxNodeCount", "")
    if node not in known and (not room.isdigit() or int(room) <= len(known)):
        lines.append(f"MaxNodeCount={max(128, 2 * len(known))}")
    if _release(settings["SLURM_VERSION"]) == FIRST_DYNAMIC and settings.get("TreeWidth") != str(WIDEST_TREE):
        lines.append(f"TreeWidth={WIDEST_TREE}")
    return lines


def version_problem(node_version: str, controller_version: str) -> str | None:
    node, controller = _release(node_version), _release(controller_version)
    if min(node, controller) < FIRST_DYNAMIC:
        return f"The role needs Slurm {FIRST_DYNAMIC}; the node has {node} and the controller {controller}."
    # A release newer than the table counts as the next one.
    behind = len({release for release in (*RELEASES, controller) if node < release <= controller})
    window = 3 if controller >= FIRST_WIDER_WINDOW else 2
    if node > controller or behind > window:
        return (
            f"slurmd {node} cannot join a {controller} controller, which takes its own release and {window} before. "
            "Install a matching slurmd first; the role then uses it."
        )
    return None


def problems(
    controller: Controller,
    node: str,
    slurmd_version: str,
    slurm_uid: int | None,
    request: RegistrationRequest = DEFAULT_REQUEST,
    configless: bool = False,
) -> Iterator[str]:
    settings = controller.settings
    is_dynamic = node in hostlist.expand(controller.dynamic_nodes)
    if not controller.knows(node):
        yield from registration.partition_problems(node, request.features or (), request, controller.rules)
        if request.mode is Mode.STATIC and controller.obstacles:
            yield obstacles_message(controller.obstacles)
    elif problem := registration.mode_problem(node, is_dynamic, request):
        yield problem
    if request.shards and "mps" in _listed(controller, "GresTypes"):
        yield "With mps in the controller's GresTypes, a job that asks for shards is not told its GPU. Remove mps."
    if settings.get("AuthType") != "auth/munge":
        yield f"The controller uses {settings.get('AuthType')}, and this role sets up munge only."
    if problem := version_problem(slurmd_version, settings["SLURM_VERSION"]):
        yield problem
    name, uid = slurm_user(controller)
    if uid != slurm_uid:
        yield f"SlurmUser {name} needs the controller's uid here, {uid}, and would have {slurm_uid or 'none'}."
    if lines := missing_lines(controller, node, request, configless):
        yield f"Set these in the controller's slurm.conf, and restart slurmctld:{conf.indented(lines)}"


def job_scripts(settings: Mapping[str, str]) -> list[str]:
    """A node that lacks one fails its first job. On 22.05, so does one where a pattern matches nothing."""
    paths = (path for key, path in settings.items() if JOB_SCRIPT.fullmatch(key))
    must_match = _release(settings.get("SLURM_VERSION", "")) == FIRST_DYNAMIC
    return [path for path in paths if path.startswith("/") and (must_match or not re.search(r"[*?[]", path))]


def is_health_hook(path: str) -> bool:
    return os.path.basename(path).startswith("gpufleet-")


def script_problems(host: Host, paths: Iterable[str]) -> list[str]:
    missing = [path for path in paths if not any(os.access(host.path(found), os.X_OK) for found in host.glob(path))]
    advice = "Run the role gpu_health first." if any(map(is_health_hook, missing)) else "Install that here first."
    return [f"slurm.conf runs {', '.join(missing)} with each job. {advice}"] if missing else []


def site_script_problems(host: Host, settings: Mapping[str, str]) -> list[str]:
    """The role gpu_health may install its hooks in this same run, so only the join looks for those."""
    return script_problems(host, (path for path in job_scripts(settings) if not is_health_hook(path)))


def slurm_user(controller: Controller) -> tuple[str, int]:
    found = re.fullmatch(r"(.*)\(([0-9]+)\)", controller.settings.get("SlurmUser", ""))
    return (found[1], int(found[2])) if found else ("root", 0)
