"""One round of a run: what the schedulers and hosts have just said, and what they are told next."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from ...module_utils._schedulers.model import ECS, SLURM, DrainRequests, Membership, NodeStatus
from .run_state import HostProgress, Pool, RunState

Reply = Mapping[str, Any]
# A controller's restart or failover takes minutes.
POOL_PATIENCE = 600
SPARE_VOICES = 3
SHORTEST_PAUSE, LONGEST_PAUSE = 2, 60
# So many come ahead of the round interval, which keeps a small fleet quick.
FREE_ROUNDS = 20


def problem(reply: Reply) -> str:
    """Why a task gave no answer. Only a failure has a message."""
    if not reply:
        return "An earlier task failed for this host."
    return " ".join(filter(None, (str(reply.get(key) or "").strip() for key in ("msg", "module_stderr"))))


def seat(ledger: RunState, host: HostProgress, place: Membership, can_speak: bool = True) -> None:
    if place.scheduler:
        controller = ledger.controllers.get(host.name, "") * (place.scheduler == SLURM)
        # Two clusters may have one name.
        where = place.region or controller
        key = " ".join(filter(None, (place.scheduler, place.cluster, f"at {where}" * bool(where))))
        pool = ledger.pools.setdefault(key, Pool(place.scheduler, place.cluster, place.region))
        host.pool, host.node = key, place.name
        if place.scheduler == SLURM:
            pool.voices = list(dict.fromkeys(filter(None, (controller, *pool.voices, host.name * can_speak))))
            del pool.voices[1 + SPARE_VOICES :]


class Tick:
    def __init__(
        self, ledger: RunState, now: float, looks: Iterable[Reply] = (), replies: Sequence[Reply] = ()
    ) -> None:
        self.ledger, self.now = ledger, now
        self.replies = {reply["item"]["host"]: reply for reply in replies if "action" in reply["item"]}
        self.hold_replies = {reply["item"]["host"]: reply for reply in replies if "state" in reply["item"]}
        self.seen: dict[str, dict[str, NodeStatus]] = {}
        self.problems: dict[str, Mapping[str, str]] = {}
        self.orders: dict[str, DrainRequests] = {}
        # By host: `place`, or an action of the module node_upgrade.
        self.calls: dict[str, str] = {}
        # By host: a state of the module node_owner.
        self.hold_requests: dict[str, str] = {}
        self.notes: list[str] = []
        self.progress: list[str] = []
        self.longest_pause: float = LONGEST_PAUSE
        self.over = False
        for look in looks:
            self._hear(look["item"]["pool"], look)

    def _hear(self, key: str, look: Reply) -> None:
        pool = self.ledger.pools[key]
        if "nodes" in look:
            pool.has_answered, pool.silent_since, pool.problem = True, None, ""
            self.seen[key] = {node.name: node for node in map(NodeStatus.of, look["nodes"])}
            self.problems[key] = look["problems"]
            self.notes += look["notes"]
        else:
            pool.misses, pool.problem = pool.misses + 1, problem(look)
            pool.silent_since = self.now if pool.silent_since is None else pool.silent_since

    @property
    def hosts(self) -> Sequence[HostProgress]:
        return list(self.ledger.hosts.values())

    @property
    def all_answered(self) -> bool:
        return len(self.seen) == len(self.ledger.pools)

    def silences(self) -> list[str]:
        return [f"{key} does not answer: {pool.problem}" for key, pool in self.ledger.pools.items() if pool.problem]

    def is_lost(self, key: str) -> bool:
        """A pool that has never answered gets one try for each voice, since the cause is then a setting."""
        pool = self.ledger.pools[key]
        if pool.silent_since is None:
            return False
        if not pool.has_answered:
            return pool.misses >= len(pool.voices)
        return self.now - pool.silent_since > POOL_PATIENCE

    def refusal_of(self, host: HostProgress) -> str:
        return self.problems.get(host.pool, {}).get(host.node, "")

    def orders_for(self, pool: str) -> DrainRequests:
        return self.orders.setdefault(pool, DrainRequests())

    def concerns(self, host: HostProgress) -> bool:
        """Whether an order or a call of this round is about the host."""
        orders = self.orders.get(host.pool, DrainRequests())
        return host.name in self.calls or host.node in (*orders.take, *orders.hold, *orders.resume, *orders.keep)

    def pause(self) -> float:
        """No pause while things move, so that orders are fresh, and longer the longer nothing has."""
        ledger = self.ledger
        stages = [
            (host.stage, host.upgrade.starts, host.upgrade.taken, host.hold.renewed_at is None) for host in self.hosts
        ]
        state = hashlib.sha256(repr((stages, self.orders)).encode()).hexdigest()
        if state != ledger.state:
            ledger.state, ledger.state_since = state, self.now
            return 0
        due = ledger.began + (ledger.rounds - FREE_ROUNDS) * ledger.settings.get("round_interval", 0)
        return max(SHORTEST_PAUSE, due - self.now, min(self.longest_pause, (self.now - ledger.state_since) / 10))

    def tasks(self, owner: str) -> dict[str, list[dict[str, Any]]]:
        """The items of the round's tasks."""
        found: dict[str, list[dict[str, Any]]] = {SLURM: [], ECS: [], "place": [], "change": [], "ask": []}
        for key, pool in self.ledger.pools.items():
            orders = {**asdict(self.orders_for(key)), "owner": owner}
            orders["names"] = [host.node for host in self.hosts if host.pool == key]
            voice = pool.voices[pool.misses % len(pool.voices)] if pool.voices else ""
            found[pool.scheduler].append(
                {"pool": key, "cluster": pool.cluster, "region": pool.region, "host": voice, "orders": orders}
            )
        for name, action in self.calls.items():
            found[action if action in found else "ask"].append({"host": name, "action": action})
        return found
