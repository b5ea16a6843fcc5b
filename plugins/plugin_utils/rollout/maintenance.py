"""Drains hosts and waits until they are empty, or ends their drains."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from ...module_utils._host import wording
from ...module_utils._host.errors import Refusal
from ...module_utils._schedulers.model import HEALTH, OTHER, SLURM, UPGRADE, USER, Membership, NodeStatus
from ...module_utils._slurm.client import drains
from . import holds
from .host_state import OPEN
from .run_state import DONE, HostProgress, RunState
from .tick import Reply, Tick, problem, seat

DRAINED, RESUMED = "drained", "resumed"
DRAINING, IN_SERVICE, LEFT_OUT, UNREACHABLE = "still draining", "already in service", "left out", "unreachable"
NEW, ORDERED = "new", "ordered"
# For an order to take effect, and for a resumed node to answer its scheduler.
PATIENCE = 120
SILENT = "Check that its slurmd or ECS agent runs and reaches the scheduler."


def purpose(ledger: RunState) -> str:
    return "drain" if ledger.settings["state"] == DRAINED else "resume"


def begin(ledger: RunState, answers: Mapping[str, Reply]) -> None:
    settings, draining = ledger.settings, ledger.settings["state"] == DRAINED
    settings["reason"] = drains.checked_reason(settings["reason"])
    unscheduled, terminated = [], []
    for name, answer in answers.items():
        host = ledger.hosts[name] = HostProgress(name, stage=NEW)
        found = answer.get("place", {})
        if problem(found):
            if draining and answer.get("controller") and found.get("unreachable"):
                # A dead node needs its drain most of all.
                seat(ledger, host, Membership(SLURM, name=name.partition(".")[0]), can_speak=False)
            else:
                host.end(UNREACHABLE, problem(found), failed=True)
            continue
        place = Membership(**found["place"])
        seat(ledger, host, place)
        holds.note(host, answer["hold"], ledger.began)
        host.hold.contender = answer["hold"].get("contender", "")
        host.faults, host.self_drained = found["faults"], found["self_drained"]
        host.upgrade.phase = answer["status"].get("phase", "none")
        terminated += [name] * place.parallelcluster
        if not place.scheduler:
            unscheduled.append(name)
            host.end(IN_SERVICE, "It has no scheduler.")
    if draining and unscheduled:
        raise Refusal(
            f"Neither Slurm nor ECS gives work to {wording.some(unscheduled)}, so nothing can keep work away. "
            "Leave such hosts out with --limit."
        )
    if draining and terminated and not settings["allow_terminate"]:
        raise Refusal(
            f"AWS ParallelCluster terminates a drained node as soon as it is idle: {wording.some(terminated)}. "
            "Set node_maintenance_allow_terminate if that is meant."
        )


def _follow_other_runs(now: Tick, host: HostProgress, seen: NodeStatus) -> None:
    if holds.was_just_freed(now, host) or (host.hold.contender and not seen.owner):
        # The run that was changing the host may have replaced or ended the drain just as ours was set.
        host.move(NEW, now.now)
    if host.stage == NEW and host.hold.holder and seen.owner == USER:
        # Another drain_nodes waits for it too, and its reason stays.
        host.move(ORDERED, now.now)
    if host.hold.contender and not seen.work:
        now.hold_requests[host.name] = holds.FREE


def _drain(now: Tick, host: HostProgress, seen: NodeStatus, check_mode: bool) -> None:
    settings, orders = now.ledger.settings, now.orders_for(host.pool)
    theirs = f"Someone else's drain stays: {seen.reason}." * (seen.owner in (HEALTH, OTHER))
    if check_mode:
        return host.end(f"would be {DRAINED}", theirs or f"It runs {seen.busy_with}." * bool(seen.work))
    _follow_other_runs(now, host, seen)
    unkept = seen.kept is False and seen.owner != OTHER
    if host.stage == NEW or unkept or seen.owner == UPGRADE or (not seen.owner and host.out_since is None):
        # A problem from before our order is not about this drain.
        refusal = "" if host.stage == NEW else now.refusal_of(host)
        host.move(ORDERED, now.now)
        orders.hold[host.node] = settings["reason"]
        orders.keep += [host.node] * (unkept and seen.owner == USER)
        if refusal := refusal or "The order had no effect." * (now.now - host.since > PATIENCE):
            host.end(DRAINING if seen.owner else f"not {DRAINED}", refusal, failed=True)
        return None
    host.out_since = host.out_since or now.now
    if host.hold.holder:
        theirs = f"{theirs} {host.hold.holder}".strip()
    if not seen.owner:
        host.end(f"not {DRAINED}", "Someone else has resumed it.", failed=True)
    elif not (seen.work or host.hold.contender):
        host.end(DRAINED, theirs)
    elif now.now - now.ledger.began >= settings["timeout"]:
        cause = f"It runs {seen.busy_with}." if seen.work else host.hold.contender
        host.end(DRAINING, f"{cause} {theirs}".strip(), failed=settings["timeout"] > 0)
    elif seen.work:
        now.progress.append(f"{host.name} waits for {seen.busy_with}")
    else:
        now.progress.append(f"{host.name} waits for another run. {host.hold.contender}")
    return None


@dataclass(frozen=True)
class Overrides:
    """What the user has allowed for one node."""

    drain: bool
    health: bool

    @classmethod
    def of(cls, settings: Mapping[str, object], seen: NodeStatus) -> Overrides:
        force = bool(settings["force"])
        # A fault may be why a node is down, so there `force` alone does not skip the health check.
        skips_health = bool(settings.get("skip_health_check")) or (force and not seen.down)
        return cls(force or bool(settings.get("override_drain")), skips_health)


def _stays_down(seen: NodeStatus) -> str:
    return f"Slurm has it down: {seen.down}. node_maintenance_override_drain resumes it if its GPUs are healthy."


def _objection(host: HostProgress, seen: NodeStatus, overrides: Overrides) -> tuple[str, bool]:
    """Why it is not resumed, and whether that is a failure."""
    if not holds.has(host):
        return host.hold.refusal, True
    if host.upgrade.phase in OPEN:
        return "Its driver is being changed. Let upgrade_driver finish that.", True
    if not seen.owner and not seen.down:
        return f"It is not drained, but takes no work: {seen.reason}. {SILENT}", False
    if not seen.owner and not overrides.drain:
        return " ".join([_stays_down(seen), *host.faults]), False
    if seen.owner == OTHER and not (overrides.drain or host.self_drained):
        return f"Someone else's drain stays: {seen.reason}. node_maintenance_override_drain ends it.", False
    if host.faults and not overrides.health:
        return (
            f"{' '.join(host.faults)} Once it is repaired, set node_maintenance_repaired. "
            "node_maintenance_skip_health_check resumes it as it is."
        ), True
    return "", False


def _order_resume(now: Tick, host: HostProgress, seen: NodeStatus, check_mode: bool) -> None:
    overrides = Overrides.of(now.ledger.settings, seen)
    objection, failed = _objection(host, seen, overrides)
    if not seen.out:
        # It takes one more round, in which ECS is rid of the marks that a drain ended by hand has left.
        host.outcome = IN_SERVICE
    elif objection:
        return host.end(LEFT_OUT, objection, failed)
    if check_mode and seen.down and not overrides.drain:
        return host.end(LEFT_OUT, f"Its drain would end. {_stays_down(seen)}", failed=True)
    if check_mode:
        return host.end(host.outcome or f"would be {RESUMED}")
    host.move(ORDERED, now.now)
    host.seconds_out = max(0, now.now - seen.since) if seen.since and seen.out else 0
    if seen.owner or seen.down:
        now.orders_for(host.pool).resume[host.node] = seen.owner
    if seen.down and overrides.drain:
        now.orders_for(host.pool).revive.append(host.node)
    return None


def _resume(now: Tick, host: HostProgress, seen: NodeStatus, check_mode: bool) -> None:
    if host.stage == NEW:
        _order_resume(now, host, seen, check_mode)
    elif not seen.out and seen.kept and now.refusal_of(host):
        host.end(f"not {RESUMED}", now.refusal_of(host), failed=True)
    elif not seen.out:
        host.end(host.outcome or RESUMED)
    elif refusal := now.refusal_of(host):
        host.end(LEFT_OUT, refusal, failed=True)
    elif seen.down and not seen.owner and not Overrides.of(now.ledger.settings, seen).drain:
        host.end(LEFT_OUT, f"Its drain has ended. {_stays_down(seen)}", failed=True)
    elif now.now - host.since > PATIENCE:
        host.end(LEFT_OUT, f"It takes no work: {seen.reason}. {SILENT}", failed=True)
    else:
        now.progress.append(f"{host.name} has yet to answer its scheduler")


def advance(now: Tick, check_mode: bool) -> None:
    ledger, draining = now.ledger, now.ledger.settings["state"] == DRAINED
    for host in (host for host in now.hosts if host.stage != DONE):
        if host.pool not in now.seen:
            now.orders_for(host.pool).assess += [host.node] * (draining and host.stage == NEW)
            host.since = now.now
            if now.is_lost(host.pool):
                host.end("unknown", f"{host.pool} does not answer: {ledger.pools[host.pool].problem}", failed=True)
        elif seen := now.seen[host.pool].get(host.node):
            (_drain if draining else _resume)(now, host, seen, check_mode)
        else:
            host.end("unknown", f"{host.pool} has no node {host.node}.", failed=True)
    holds.renew_where_due(now, [host for host in now.hosts if host.stage != DONE])
    now.progress += now.silences()
    if (left := ledger.began + ledger.settings["timeout"] - now.now) > 0:
        now.longest_pause = min(now.longest_pause, left)
    now.over = all(host.stage == DONE for host in now.hosts)
