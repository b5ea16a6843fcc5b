"""On an ECS host whose system we do not support, checks the driver and the toolkit that the host came with."""

from __future__ import annotations

from .._host import system, versions
from .._host.errors import Refusal
from .._host.host import Host
from .._host.plan import Plan
from .._nvidia.driver import choice, driver_request
from .._nvidia.gpu.facts import Facts


def _not_here(host: Host, problem: str) -> Refusal:
    name = system.release(host).get("PRETTY_NAME", "this system")
    return Refusal(f"{problem} On {name} it is only checked, never installed: start from an image that has it.")


def check_driver(host: Host, request: driver_request.DriverRequest, facts: Facts) -> Plan:
    need, driver = request.requirements(facts), facts.kernel.loaded
    if request.state == "absent" or request.toolkits or request.cuda_compat or request.module_options:
        raise _not_here(host, "The request would change the driver or CUDA.")
    if not driver:
        raise _not_here(host, " ".join(facts.problems))
    if causes := choice.objections(need, driver):
        raise _not_here(host, f"Driver {driver} will not do: {'; '.join(causes)}.")
    return Plan()


def check_toolkit(host: Host, version: object) -> Plan:
    if not host.which("nvidia-container-runtime"):
        raise _not_here(host, "NVIDIA's container toolkit is missing.")
    if version:
        found = versions.Version.find(host.run("nvidia-ctk", "--version").out)
        wanted = versions.Version.find(str(version))
        if not (found and wanted and found.within(wanted)):
            raise _not_here(host, f"The container toolkit is {found or 'of no known version'}, not {version}.")
    return Plan()
