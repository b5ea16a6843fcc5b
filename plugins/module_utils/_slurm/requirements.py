"""What a controller must offer before a dynamic GPU node can join it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .._host.versions import Version
from . import hostlist
from .controller import JOB_SCRIPT, Controller

RELEASES = list(map(Version.of, ("22.05", "23.02", "23.11", "24.05", "24.11", "25.05", "25.11", "26.05")))
FIRST_DYNAMIC, FIRST_WIDER_WINDOW = Version.of("22.05"), Version.of("24.11")
WIDEST_TREE = 65533


def _release(text: str) -> Version:
    return Version.of(".".join(str(Version.find(text) or "0").split(".")[:2]))


def missing_lines(controller: Controller, node: str) -> list[str]:
    settings, lines = controller.settings, []
    kinds = [kind for kind in settings.get("GresTypes", "").split(",") if kind not in ("", "(null)")]
    if "gpu" not in kinds:
        lines.append(f"GresTypes={','.join([*kinds, 'gpu'])}")
    if settings.get("SelectType") != "select/cons_tres":
        lines.append("SelectType=select/cons_tres")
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
        return f"Dynamic nodes need Slurm {FIRST_DYNAMIC}; the node has {node} and the controller {controller}."
    # A release newer than the table counts as the next one.
    behind = len({release for release in (*RELEASES, controller) if node < release <= controller})
    window = 3 if controller >= FIRST_WIDER_WINDOW else 2
    if node > controller or behind > window:
        return (
            f"slurmd {node} cannot join a {controller} controller, which takes its own release and {window} before. "
            "Install a matching slurmd first; the role then uses it."
        )
    return None


def problems(controller: Controller, node: str, slurmd_version: str, slurm_uid: int | None) -> Iterator[str]:
    settings = controller.settings
    if node in hostlist.expand(controller.static_nodes):
        yield f"{node} is a static node of slurm.conf, and this role registers dynamic ones. Remove its NodeName line."
    if settings.get("AuthType") != "auth/munge":
        yield f"The controller uses {settings.get('AuthType')}, and this role sets up munge only."
    if problem := version_problem(slurmd_version, settings["SLURM_VERSION"]):
        yield problem
    if slurm_user(controller)[1] != slurm_uid:
        name, uid = slurm_user(controller)
        yield f"SlurmUser {name} needs the controller's uid here, {uid}, and would have {slurm_uid or 'none'}."
    if node not in hostlist.expand(controller.dynamic_nodes) and (lines := missing_lines(controller, node)):
        yield "Set these in the controller's slurm.conf, and restart slurmctld:\n" + "\n".join(
            f"    {x}" for x in lines
        )


def job_scripts(controller: Controller) -> list[str]:
    """A node that lacks one fails its first job. A pattern may match nothing."""
    paths = (path for key, path in controller.settings.items() if JOB_SCRIPT.fullmatch(key))
    return [path for path in paths if path.startswith("/") and not re.search(r"[*?[]", path)]


def slurm_user(controller: Controller) -> tuple[str, int]:
    found = re.fullmatch(r"(.*)\(([0-9]+)\)", controller.settings.get("SlurmUser", ""))
    return (found[1], int(found[2])) if found else ("root", 0)


def address(controller: Controller) -> tuple[str, int]:
    """SlurmctldHost is a name, or name(address)."""
    host = controller.settings.get("SlurmctldHost[0]", "").rstrip(")").rpartition("(")[2]
    return host, int(controller.settings.get("SlurmctldPort", "6817").partition("-")[0])
