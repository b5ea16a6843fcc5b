"""The fleet's side of a rolling upgrade: which hosts go next, and when the run ends."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from ...module_utils._host import wording
from ...module_utils._schedulers.model import UPGRADE, NodeStatus
from . import holds, host_state, ownership, replies, report, transitions, waves
from .host_state import CHANGING, PENDING, PLACE, PLAN, Course, is_ending
from .run_state import DONE, HostProgress, RunState
from .tick import Reply, Tick, problem

# A node that is silent for a moment uses the budget too.
STUCK_SECONDS = 30
POLL_SECONDS = 30
SHOWN = 10


def begin(ledger: RunState, now: float, downloads: Mapping[str, Reply]) -> None:
    ledger.began = now
    for host in (host for host in ledger.hosts.values() if host.stage == PENDING):
        if cause := problem(reply := downloads[host.name]):
            outcome = host_state.UNREACHABLE if reply.get("unreachable") else host_state.NOT_UPGRADED
            Course(Tick(ledger, now), host).settle(outcome, f"The download failed. {cause}", True)


def _node(now: Tick, pool: str, seen: NodeStatus, host: HostProgress | None) -> waves.Node:
    jobs = [waves.Job(f"{pool} {work.id}", work.gpus, work.seconds_left, work.seconds_run) for work in seen.work]
    ours = seen.owner == UPGRADE and not host_state.is_marked(seen)
    if not host:
        name = f"{seen.name} in {pool}" if seen.name in now.ledger.hosts else seen.name
        # It may be one of this run's hosts, rebooting for an earlier run.
        awaited = ours and any(each.stage == PLACE for each in now.hosts)
        return waves.Node(name, pool, out=seen.out, ours=ours, returning=awaited, gpus=seen.gpus, jobs=tuple(jobs))
    is_resumed = host.upgrade.phase != "none" and not (seen.owner or seen.down)
    deferred = host.upgrade.retry_at > now.now
    return waves.Node(
        host.name,
        pool,
        host.upgrade.kind,
        pending=host.stage == CHANGING or (host.stage == PENDING and (seen.out or not deferred)),
        proven=host_state.is_proof(host),
        out=seen.out,
        ours=ours,
        working=host.stage == CHANGING,
        returning=host.stage not in (PENDING, CHANGING, DONE, host_state.MARK) and (ours or is_resumed),
        gpus=seen.gpus,
        jobs=(*jobs, *[waves.Job(host.name, seen.gpus, None)] * deferred),
    )


def _fleet(now: Tick) -> tuple[list[waves.Node], waves.Budget]:
    hosts = {(host.pool, host.node): host for host in now.hosts}
    nodes = [
        _node(now, pool, seen, hosts.get((pool, name)))
        for pool, found in now.seen.items()
        for name, seen in found.items()
    ]
    unscheduled = ((host, Course(now, host).seen) for host in now.hosts if not host.pool)
    nodes += [_node(now, "", seen, host) for host, seen in unscheduled if seen]
    return nodes, waves.Budget.of(now.ledger.settings["max_unavailable"])


def next_wave(now: Tick) -> waves.Wave:
    return waves.plan(*_fleet(now))


def _take(now: Tick, host: HostProgress) -> None:
    if not holds.has(host):
        ownership.ask_for_wave(Course(now, host))
    elif not Course(now, host).has_fresh_plan:
        host.move(PLAN, now.now)
        now.calls[host.name] = PLAN
    elif host.pool:
        orders = now.orders_for(host.pool)
        orders.take[host.node] = Course(now, host).reason()
        orders.limit = sum(seen.out for seen in now.seen[host.pool].values()) + len(orders.take)
    else:
        host.upgrade.taken = True


def _can_move(now: Tick, host: HostProgress) -> bool:
    return host.stage not in (PENDING, DONE) or (host.stage == PENDING and host.upgrade.retry_at > now.now)


def _run_wave(now: Tick) -> None:
    ledger, fleet = now.ledger, _fleet(now)
    wave = waves.plan(*fleet)
    for name in wave.drain:
        _take(now, ledger.hosts[name])
    for name in wave.start:
        each = Course(now, ledger.hosts[name])
        if seen := each.seen:
            transitions.start(each, seen)
    busy = waves.in_the_way(*fleet) if all(host.stage in (PENDING, DONE) for host in now.hosts) else None
    if busy and holds.has(ledger.hosts[busy]):
        now.orders_for(ledger.hosts[busy].pool).resume[ledger.hosts[busy].node] = UPGRADE
    now.progress += [wave.waiting] * bool(wave.waiting)
    stuck = wave.stuck and not any(_can_move(now, host) for host in now.hosts)
    ledger.stuck_since = (ledger.stuck_since or now.now) if stuck else None
    if ledger.stuck_since and now.now - ledger.stuck_since >= STUCK_SECONDS:
        ledger.stopped = f"{wave.waiting} Bring those back, or raise driver_upgrade_max_unavailable."


def _look_for_the_silent(now: Tick) -> None:
    """A host that did not answer at first may be rebooting for an earlier run, whose drain then has no host."""
    ledger, seated = now.ledger, {(host.pool, host.node) for host in now.hosts}
    orphans = any(
        seen.owner == UPGRADE and not host_state.is_marked(seen) and (pool, name) not in seated
        for pool, found in now.seen.items()
        for name, seen in found.items()
    )
    hopeless = (now.all_answered and not orphans) or now.now - ledger.began > ledger.settings["reboot_timeout"]
    for host in (host for host in now.hosts if host.stage == PLACE and (hopeless or is_ending(now))):
        host.end(host_state.UNREACHABLE, host.note, failed=True)


def _stop_if_due(now: Tick) -> None:
    ledger = now.ledger
    # Those that were out of order before the run say nothing about the new version.
    failures = sum(host.failed and not host.faults and not _was_left(host) for host in now.hosts)
    if failures >= ledger.settings["max_failures"] and any(host.stage == PENDING for host in now.hosts):
        ledger.stopped = ledger.stopped or (
            f"{wording.counted(failures, 'host')} failed, which is driver_upgrade_max_failures, "
            "so the rollout was stopped."
        )
    if any(map(now.is_lost, ledger.pools)):
        ledger.stopped = ledger.stopped or " ".join(now.silences())


def _was_left(host: HostProgress) -> bool:
    return host.outcome == host_state.LEFT_DRAINED and not host.upgrade.watched and not host.upgrade.starts


def _progress(now: Tick) -> list[str]:
    doing = []
    for host in (host for host in now.hosts if host.stage != DONE):
        seen = Course(now, host).seen
        if host.hold.holder and host.stage != CHANGING:
            doing.append(f"{host.name}: {host.hold.holder}")
        elif host.stage == CHANGING:
            doing.append(f"{host.name}: {host.note}")
        elif host.stage == host_state.RELEASE:
            doing.append(f"{host.name}: {host.outcome}, and going back into service")
        elif host.stage == PENDING and seen and seen.out and seen.work:
            ends = [work.seconds_left for work in seen.work]
            within = "" if None in ends else f", at most {report.duration(max(filter(None, ends), default=0))} more"
            doing.append(f"{host.name}: waits for {seen.busy_with}{within}")
        elif host.stage == PLACE or (host.stage == PENDING and host.note):
            doing.append(f"{host.name}: {host.note}")
    counts = Counter(host.outcome if host.stage == DONE else "to go" for host in now.hosts)
    more = wording.rest(len(doing) - SHOWN, "host")
    return [", ".join(f"{count} {what}" for what, count in counts.items()), *doing[:SHOWN], *more]


def advance(now: Tick) -> None:
    ledger = now.ledger
    for name in dict.fromkeys((*now.hold_replies, *now.replies)):
        each, reply = Course(now, ledger.hosts[name]), now.replies.get(name)
        if ownership.hear(each) and reply:
            replies.hear(each, reply["item"]["action"], reply)
    _look_for_the_silent(now)
    for host in now.hosts:
        transitions.act(Course(now, host))
    _stop_if_due(now)
    if now.all_answered and not is_ending(now):
        _run_wave(now)
    ownership.keep_or_give_back(now)
    now.progress = [*_progress(now), *now.progress, *now.silences()]
    if is_ending(now) or any(_can_move(now, host) for host in now.hosts):
        now.longest_pause = POLL_SECONDS
    else:
        now.longest_pause = min(now.longest_pause, ledger.began + ledger.settings["timeout"] - now.now)
    now.over = all(host.stage == DONE and not holds.has(host) for host in now.hosts)


def is_complete(ledger: RunState) -> bool:
    return all(
        host.outcome in (host_state.UPGRADED, host_state.THERE, host_state.GONE) for host in ledger.hosts.values()
    )
