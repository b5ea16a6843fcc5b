"""ecs_agent_config: edits one file, and restarts the agent only if that is asked and it could start."""

from __future__ import annotations

from .._ecs import agent, config, config_change
from .._ecs.config import Settings
from .._ecs.config_change import Edit
from .._host import systemd
from .._host.errors import FleetError, Refusal
from .._host.host import Host
from .._host.report import Report
from .._nvidia.gpu import facts


def _restart(host: Host, edit: Edit, timeout: int) -> None:
    edits = host.edits()
    edit.write(edits)
    try:
        agent.stop(host)
        agent.start(host, None if agent.in_user_data(host) else timeout)
    except FleetError as error:
        edits.undo()
        agent.stop(host)
        agent.start(host, None)
        raise FleetError(f"{error}\n{edit.path} is as it was before.") from error


def apply(host: Host, path: str, settings: Settings, restart: bool, timeout: int, report: Report) -> None:
    edit, live = Edit.of(host, path, settings), path in (config.USER_FILE, config.INSTANCE_FILE)
    # Any other file is one for an image, or for another host.
    found = agent.find(host) if live else agent.Agent(systemd.Service("ecs"))
    before, after = (config_change.effective_settings(host, path, text) for text in (edit.before, edit.after))
    needing = config_change.needing_registration(before, after, found.cluster)
    if config.CLUSTER in needing and config.CLUSTER in settings:
        advice = "run the role ecs_agent with ecs_agent_allow_reregister"
        raise config_change.cluster_change_refusal(found.cluster, after, advice)
    if restart and not found.is_installed(host):
        raise Refusal(f"No ECS agent here reads {path}, so there is none to restart.")
    stale = bool(edit.keys) or (found.unit.active and agent.changed_since_start(host, path))
    restarts = restart and (stale or not found.answers)
    if restarts and after.get(config.GPU_SUPPORT) == "true" and not (seen := facts.read(host)).answers:
        raise Refusal(f"The NVIDIA driver does not answer, so the agent is not restarted. {' '.join(seen.problems)}")
    report.warnings += config.misreadings(edit.after, path)
    report.warnings += [f"{key} takes effect only at a new registration." for key in needing]
    report.values.update(
        changed_settings=edit.keys,
        restart_needed=stale and found.unit.active and not restarts,
        registration_needed=bool(needing),
        restarted=restarts,
        diff=edit.diff.as_diff(),
    )
    if restarts and not report.check_mode:
        _restart(host, edit, timeout)
    elif not report.check_mode:
        edit.write(host.edits())
    report.changed = edit.changed or restarts
