"""What the nvidia_driver role would do about a fabric manager that has stopped under the loaded driver."""

from __future__ import annotations

from ..._host import systemd, wording
from ..._host.errors import Refusal
from ..._host.host import Host
from ..gpu import fabric, fabric_state
from ..gpu.facts import Facts
from .driver_load import DriverPlan
from .driver_request import DriverRequest, RunningWork


def _runs(facts: Facts) -> bool:
    return bool(facts.report and facts.kernel.fabric in fabric.MANAGED and not facts.lacks_fabric_manager)


def _cause(host: Host, plan: DriverPlan, facts: Facts) -> str | None:
    if fabric_state.has_stopped(host, facts):
        # A masked unit is someone's decision, and nothing would start it.
        return None if systemd.service(host, fabric.MANAGER_SERVICE).masked else fabric_state.STOPPED
    if _runs(facts) and any(map(fabric.MANAGER.names.fullmatch, plan.packages.install)):
        return "the change of fabric manager's package would restart it"
    return None


def add(host: Host, plan: DriverPlan, request: DriverRequest, facts: Facts, running_work: RunningWork) -> bool:
    """True if a reset or a reboot is to bring fabric manager back, so that nothing else may start it."""
    if not (cause := _cause(host, plan, facts)):
        plan.fabric_manager_ran = _runs(facts)
        return False
    problem = f"The GPUs need a reset or a reboot, because {cause}. Starting it without one breaks NCCL."
    if not (request.allow_reset or request.allow_reboot):
        raise Refusal(
            f"{problem} Set nvidia_driver_allow_reset or nvidia_driver_allow_reboot. If you have reset the GPUs "
            f"yourself, run `systemctl start {fabric.MANAGER_SERVICE}; rm -f {fabric_state.RESET_PENDING}`."
        )
    if work := running_work():
        raise Refusal(f"{problem} That cannot be done under {wording.some(work)}. Drain the host and run again.")
    plan.want_file(host, fabric_state.RESET_PENDING, "", is_config=False)
    if request.allow_reset:
        fallback = ", or reboot if that fails" if request.allow_reboot else ""
        plan.add(f"reset the GPUs and start fabric manager{fallback}, because {cause}", disturbs=True)
        plan.resets = True
        plan.add_load("verify that the driver answers")
    else:
        plan.add_load(f"reboot, because {cause}", disturbs=True)
    return True
