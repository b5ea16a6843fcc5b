"""The component nvidia_container_toolkit: Docker, the toolkit, and the runtime that joins them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .._docker import daemon, daemon_json, engine_packages, runtime_change
from .._docker.runtime import USUAL_PROGRAMS, RuntimeRequest
from .._host import systemd, wording
from .._host.errors import Refusal
from .._host.host import Host
from .._host.plan import Plan, Step
from .._host.report import Report
from .._nvidia.driver import kernel_packages
from .._nvidia.driver.kernel_packages import Kernels
from .._nvidia.gpu import kernel
from .._nvidia.toolkit import toolkit_plan
from .._packages.packages import Packages
from . import preinstalled
from .node import Node

FIREWALL_MODULES = ("xt_addrtype",)


@dataclass(frozen=True)
class ToolkitRequest:
    version: object
    engine: str
    default_runtime: bool
    repo_url: str
    repo_fingerprint: str
    proxy: str
    docker_repo_url: str
    docker_repo_fingerprint: str
    allow_restart: bool = False

    @classmethod
    def of(cls, options: Mapping[str, Any], driver_proxy: str) -> ToolkitRequest:
        return cls(**{**options, "proxy": options["proxy"] or driver_proxy})


@dataclass(frozen=True)
class EnableDocker(Step):
    def run(self, host: Host, report: Report) -> None:
        systemd.enable(host, systemd.service(host, "docker"))


@dataclass(frozen=True)
class SetRuntime(Step):
    default: bool

    def run(self, host: Host, report: Report) -> None:
        change = runtime_change.prepare(host, RuntimeRequest(default=self.default))
        runtime_change.apply(host, change)
        report.warnings += change.decision.warnings


@dataclass(frozen=True)
class RestartDocker(Step):
    def run(self, host: Host, report: Report) -> None:
        systemd.reload(host)
        systemd.control(host, "restart", "docker")


def programs_of(plan: Plan) -> list[str]:
    """Those that the plan's packages bring."""
    brings_docker = any(name in plan.packages.install for name in engine_packages.ENGINES)
    programs = [USUAL_PROGRAMS["nvidia"]] if plan.packages else []
    return [*programs, "dockerd"] if brings_docker else programs


def _firewall_modules(packages: Packages) -> list[str]:
    """RHEL 10 keeps the modules of Docker's iptables rules in kernel-modules-extra, and dockerd needs them to start."""
    if packages.system.distro != "rhel" or int(packages.system.release) < 10:
        return []
    found = daemon.find(packages.host)
    if found.pid:
        return []
    config = daemon_json.parse(packages.host.read(found.config_file), found.config_file)
    if config.get("iptables") is False or config.get("firewall-backend") == "nftables":
        return []
    kernels, running = Kernels(packages), packages.host.kernel_release
    names = kernels.extra_modules(running, FIREWALL_MODULES)
    if not names and not kernel_packages.has_modules(packages.host, running, FIREWALL_MODULES):
        raise Refusal(
            f"Docker needs the module xt_addrtype, and no repository has kernel-modules-extra for the running kernel "
            f"{running}. Install that package, or update the kernel and reboot first.{packages.complaints}"
        )
    following = kernel.next_release(packages.host) or running
    return [*names, *kernels.extra_modules(following, FIREWALL_MODULES)]


def plan_with(request: ToolkitRequest, packages: Packages, sets_runtime: bool = True) -> Plan:
    host, proxy, result = packages.host, request.proxy, Plan()
    toolkit_plan.add_packages(result, packages, request.version, request.repo_url, request.repo_fingerprint, proxy)
    if request.engine == "none":
        packages.finish_interrupted(result)
        return result
    modules = _firewall_modules(packages)
    engine_packages.add(result, packages, request.docker_repo_url, request.docker_repo_fingerprint, proxy, modules)
    packages.finish_interrupted(result)
    if not sets_runtime:
        return result
    # An rpm enables no service.
    if not packages.system.uses_apt and ("dockerd" in programs_of(result) or systemd.service(host, "docker").disabled):
        result.add("enable Docker", EnableDocker())
    default = request.default_runtime
    change = runtime_change.prepare(host, RuntimeRequest(default=default), planned_programs=programs_of(result))
    if change.text is not None:
        result.show(change.diff)
    if change.changed:
        result.add(f"{change.action or 'configure'} Docker, and confirm its runtimes", SetRuntime(default))
    if change.decision.needs_restart:
        names = [container.name for container in daemon.containers(host, change.daemon)]
        if names and not request.allow_restart:
            raise Refusal(
                f"Docker's flags have changed, and only a restart applies them. It would stop {wording.some(names)}. "
                "Run again when they have ended, or set nvidia_container_toolkit_allow_restart."
            )
        result.add("restart Docker, whose flags have changed", RestartDocker(), disturbs=True)
    return result


def plan(options: Mapping[str, Any], node: Node) -> Plan:
    if node.only_checks_software:
        return preinstalled.check_toolkit(node.host, options["version"])
    # On an ECS host the default runtime follows from ecs_agent_gpu_sharing.
    return plan_with(ToolkitRequest.of(options, node.request.proxy), node.packages, not node.has("ecs_agent"))
