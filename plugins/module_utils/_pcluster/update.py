"""Updates a cluster, and puts back what that disturbed: after a failure, and in the run after a kill."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields, replace

from .._aws import records, stacks
from .._aws.session import Aws
from .._aws.stacks import Stack
from .._host.errors import FleetError, Refusal
from .._host.ownership import Lost
from .._host.report import Report
from . import fleet, stack, starting_nodes
from .cli import Cli
from .config import Config
from .hold import ClusterHold, Leaving
from .update_plan import Method, UpdatePlan


@dataclass(frozen=True)
class PendingRestore:
    """What must be restored after an update. It is stored before the fleet stops or the strategy changes."""

    stack_id: str
    start_fleet: bool = False
    borrowed_strategy: str | None = None
    own_strategy: str | None = None


def await_success(aws: Aws, name: str, timeout: float, report: Report) -> None:
    """Waits for the stack operation that has just begun, and fails if it fails."""
    cluster = stacks.wait_until_stable(aws, name, timeout)
    report.values["status"] = stack.status_of(cluster)
    stacks.require_success(aws, cluster, report)


def stored_config(aws: Aws, cluster: Stack) -> Config:
    if text := stack.config_text(aws, cluster):
        return Config(text, f"the config of {cluster.name}")
    raise Refusal(
        f"The config of {cluster.name} is gone from the bucket {cluster.parameters.get('ResourcesS3Bucket')}."
    )


class Updater:
    def __init__(
        self, hold: ClusterHold, cli: Cli, cluster: Stack, timeout: float, report: Report, is_resuming: bool = False
    ) -> None:
        aws = self.aws = hold.aws
        self.hold, self.cli, self.cluster, self.timeout, self.report = hold, cli, cluster, timeout, report
        self._path = records.path("cluster-updates", cluster.name)
        stored = records.read(aws, self._path, [field.name for field in fields(PendingRestore)])
        self._recorded = stored is not None
        # A record of a deleted cluster of the same name says nothing about this one.
        own = stored if stored and stored["stack_id"] == cluster.id else {"stack_id": cluster.id}
        self.pending = PendingRestore(**own)
        self.live = stored_config(aws, cluster)
        if self.has_pending_restore and not is_resuming:
            strategy = f"QueueUpdateStrategy: {self.pending.borrowed_strategy}"
            left = "the fleet stopped" if self.pending.start_fleet else strategy
            report.warnings.append(f"An unfinished run may have left {left}. The next update puts that back.")

    @property
    def has_pending_restore(self) -> bool:
        return self.pending != PendingRestore(self.cluster.id)

    def own_config(self, stored: Config) -> Config:
        """Without the strategy that an unfinished run borrowed."""
        borrowed = self.pending.borrowed_strategy
        is_borrowed = borrowed and stored.strategy == borrowed
        return stored.with_strategy(self.pending.own_strategy) if is_borrowed else stored.copy()

    def check_stop(self, plan: UpdatePlan, allowed: bool) -> None:
        if plan.method is not Method.FLEET_STOP:
            return
        status = fleet.status(self.aws, self.cluster)
        if status == fleet.PROTECTED:
            raise Refusal(
                f"{fleet.protected_message(self.cluster)} The update needs the fleet stopped, and it could not be put "
                "back as it is. Start or stop it with pcluster_fleet first."
            )
        if not allowed and not fleet.STOP.includes(status):
            nodes = stack.compute_nodes(self.aws, self.cluster)
            raise Refusal(
                f"The fleet of {self.cluster.name} must stop for this change: {plan.reason}. That terminates "
                f"{stack.describe_nodes(nodes) if nodes else 'every compute node (now none)'}. "
                "If that is intended, set allow_fleet_stop, or for the playbooks pcluster_capacity_allow_fleet_stop."
            )

    def _record(self, pending: PendingRestore) -> None:
        self.hold.renew()
        self.pending, self._recorded = pending, True
        records.write(self.aws, self._path, asdict(pending), overwrite=True)

    def _submit(self, config: Config, force: bool) -> None:
        with self.hold.sending("pcluster is submitting an update", by_pcluster=True) as watcher:
            self.cli.watched_by(watcher).update(config, force=force)

    def _note_leaving(self, replaced: Sequence[str]) -> None:
        version, earlier = self.cluster.parameters["ConfigVersion"], self.hold.state.leaving
        if replaced:
            self.hold.renew(leaving=Leaving(version, list(replaced)))
        elif earlier and earlier.config_version == version:
            # That update never took effect, so its instances stay.
            self.hold.renew(leaving=None)

    def apply(self, plan: UpdatePlan, wait: bool, replaced: Sequence[str] = ()) -> None:
        """`replaced` are the instances that must be gone before their queues reopen."""
        if plan.method is Method.NOTHING:
            return
        self._note_leaving(replaced)
        borrowed = self.pending.borrowed_strategy
        if plan.method is Method.STRATEGY_ONLY and borrowed and self.live.strategy == borrowed:
            # An unfinished run left only this to do, and putting it back waits for starting nodes.
            self._record(replace(self.pending, own_strategy=plan.wanted.strategy))
            return
        if plan.method is Method.FLEET_STOP:
            status = fleet.status(self.aws, self.cluster)
            if not fleet.STOP.includes(status):
                self._record(replace(self.pending, start_fleet=True))
            self.report.changed = True
            fleet.request(self.hold, self.cluster, fleet.STOP, status)
            fleet.await_status(self.aws, self.cluster, fleet.STOP, self.timeout)
        if plan.borrowed:
            pending = replace(self.pending, borrowed_strategy=plan.borrowed.strategy, own_strategy=plan.wanted.strategy)
            self._record(pending)
        self.report.changed = True
        # To pcluster another strategy is no change, and only a forced update stores it.
        self._submit(plan.borrowed or plan.wanted, force=plan.method is Method.STRATEGY_ONLY)
        self.report.values["status"] = "UPDATE_IN_PROGRESS"
        if wait or self.has_pending_restore:
            await_success(self.aws, self.cluster.name, self.timeout, self.report)
        if not plan.borrowed:
            # The config now stored has the strategy that its owner wrote.
            self.pending = replace(self.pending, borrowed_strategy=None, own_strategy=None)

    def _restore_strategy(self, cluster: Stack) -> None:
        stored = stored_config(self.aws, cluster)
        if (own := self.own_config(stored)).strategy == stored.strategy:
            return
        try:
            starting_nodes.wait(self.aws, cluster, stored, self.timeout)
            self._submit(own, force=True)
            await_success(self.aws, cluster.name, self.timeout, self.report)
        except FleetError as error:
            raise FleetError(
                f"{error} The cluster may still have QueueUpdateStrategy: {stored.strategy}, with which an update made "
                "by hand does not wait for jobs."
            ) from error

    def _start_fleet(self, cluster: Stack) -> None:
        status = fleet.status(self.aws, cluster)
        if fleet.STOP.includes(status):
            # Starting opens every partition, so the nodes that the stop terminates must be gone.
            fleet.await_status(self.aws, cluster, fleet.STOP, self.timeout)
            fleet.request(self.hold, cluster, fleet.START, fleet.STOP.reached)
        if fleet.STOP.includes(status) or fleet.START.includes(status):
            fleet.await_status(self.aws, cluster, fleet.START, self.timeout)

    def _restore(self) -> None:
        if self.has_pending_restore:
            self.report.changed = True
            # It refuses a stack that is not stable.
            cluster = stack.usable(self.aws, self.cluster.name)
            if self.pending.start_fleet:
                self._start_fleet(cluster)
            if self.pending.borrowed_strategy:
                self._restore_strategy(cluster)
        if self._recorded:
            self.hold.renew()
            records.delete(self.aws, self._path)

    @contextmanager
    def restoring(self, later: bool = False) -> Iterator[None]:
        """Restores the fleet and the strategy afterwards. With `later`, a success leaves that to `finish`."""
        if self.report.check_mode:
            yield
            return
        failure = ""
        try:
            yield
        except Lost:
            raise
        except FleetError as error:
            failure = f"{error} "
        try:
            if failure or not (later and self.has_pending_restore):
                self._restore()
        except FleetError as error:
            remaining = "start the fleet" if self.pending.start_fleet else "finish"
            raise FleetError(f"{failure}{error} The next run will {remaining}.") from error
        if failure:
            raise FleetError(
                f"{failure}The fleet was put back as it was." if self.pending.start_fleet else failure.strip()
            )

    def finish(self) -> None:
        with self.restoring():
            pass
