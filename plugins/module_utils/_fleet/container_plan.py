"""What the nvidia_container_toolkit role would do: Docker, the toolkit, and the runtime that joins them."""

from __future__ import annotations

from dataclasses import dataclass

from .._docker import daemon, runtime_change
from .._docker.runtime import USUAL_PROGRAMS, Wish
from .._host.apt_plan import Apt
from .._host.commands import which
from .._host.errors import Refusal
from .._host.plan import Plan
from .._nvidia import toolkit_plan


@dataclass(frozen=True)
class Request:
    version: object
    engine: str
    default_runtime: bool
    repo_url: str
    repo_fingerprint: str


def programs_of(plan: Plan) -> list[str]:
    """Those that the plan's packages bring."""
    return [USUAL_PROGRAMS["nvidia"]] * bool(plan.packages) + ["dockerd"] * ("docker.io" in plan.packages)


def plan(request: Request, apt: Apt, allow_restart: bool, sets_runtime: bool = True) -> Plan:
    result = Plan()
    toolkit_plan.add_packages(result, apt, request.version, request.repo_url, request.repo_fingerprint)
    if request.engine == "none":
        return result
    if not which("dockerd") or ("docker.io" in apt.installed and not apt.has("docker.io")):
        # From Debian 13 the client is a package of its own.
        apt.install(result, ["docker.io"] if apt.system.release == "12" else ["docker.io", "docker-cli"])
    if not sets_runtime:
        return result
    change = runtime_change.prepare(Wish(default=request.default_runtime), coming=programs_of(result))
    if change.text is not None:
        result.show(change.diff)
    if change.changed:
        result.add_step("runtime", f"{change.action or 'configure'} Docker, and confirm its runtimes")
    if change.decision.needs_restart:
        names = [container.name for container in daemon.containers(change.daemon)]
        if names and not allow_restart:
            raise Refusal(
                f"Docker's flags have changed, and only a restart applies them. It would stop {', '.join(names[:5])}. "
                "Run again when they have ended, or set nvidia_container_toolkit_allow_restart."
            )
        result.add_step("restart", "restart Docker, whose flags have changed")
    return result
