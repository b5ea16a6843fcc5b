"""What the nvidia_container_toolkit role would do: Docker, the toolkit, and the runtime that joins them."""

from __future__ import annotations

from dataclasses import dataclass

from .._docker import daemon, engine_packages, runtime_change
from .._docker.runtime import USUAL_PROGRAMS, Wish
from .._host import systemd, wording
from .._host.errors import Refusal
from .._host.packages import Packages
from .._host.plan import Plan
from .._nvidia import toolkit_plan


@dataclass(frozen=True)
class Request:
    version: object
    engine: str
    default_runtime: bool
    repo_url: str
    repo_fingerprint: str
    proxy: str
    docker_repo_url: str
    docker_repo_fingerprint: str


def programs_of(plan: Plan) -> list[str]:
    """Those that the plan's packages bring."""
    brings_docker = any(name in plan.packages.install for name in engine_packages.ENGINES)
    return [USUAL_PROGRAMS["nvidia"]] * bool(plan.packages) + ["dockerd"] * brings_docker


def plan(request: Request, packages: Packages, allow_restart: bool, sets_runtime: bool = True) -> Plan:
    result = Plan()
    toolkit_plan.add_packages(
        result, packages, request.version, request.repo_url, request.repo_fingerprint, request.proxy
    )
    if request.engine == "none":
        return result
    engine_packages.add(result, packages, request.docker_repo_url, request.docker_repo_fingerprint, request.proxy)
    if not sets_runtime:
        return result
    # An rpm enables no service.
    if not packages.system.uses_apt and ("dockerd" in programs_of(result) or systemd.service("docker").disabled):
        result.add_step("enable", "enable Docker")
    change = runtime_change.prepare(Wish(default=request.default_runtime), coming=programs_of(result))
    if change.text is not None:
        result.show(change.diff)
    if change.changed:
        result.add_step("runtime", f"{change.action or 'configure'} Docker, and confirm its runtimes")
    if change.decision.needs_restart:
        names = [container.name for container in daemon.containers(change.daemon)]
        if names and not allow_restart:
            raise Refusal(
                f"Docker's flags have changed, and only a restart applies them. It would stop {wording.some(names)}. "
                "Run again when they have ended, or set nvidia_container_toolkit_allow_restart."
            )
        result.add_step("restart", "restart Docker, whose flags have changed")
    return result
