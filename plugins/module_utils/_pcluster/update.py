"""Updates a cluster, and puts back what that disturbed: after a failure, and in the run after a kill."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields, replace

from .._aws import records, stacks
from .._aws.session import Aws
from .._aws.stacks import Stack
from .._host.errors import FleetError, Refusal
from .._host.report import Report
from . import fleet, stack, starting_nodes
from .cli import Cli
from .config import Config
from .update_plan import NOTHING, STOP, STRATEGY_ONLY, UpdatePlan


@dataclass(frozen=True)
class Debt:
    """What must be put back. It is stored before the thing is disturbed."""

    stack_id: str
    start_fleet: bool = False
    borrowed_strategy: str | None = None
    own_strategy: str | None = None


def outcome(aws: Aws, name: str, timeout: float, report: Report) -> None:
    """Wait for the operation just begun."""
    cluster = stacks.await_rest(aws, name, timeout)
    report.values["status"] = stack.status_of(cluster)
    stacks.require_success(aws, cluster, report)


def _stored_config(aws: Aws, cluster: Stack) -> Config:
    if text := stack.config_text(aws, cluster):
        return Config(text, f"the config of {cluster.name}")
    raise Refusal(
        f"The config of {cluster.name} is gone from the bucket {cluster.parameters.get('ResourcesS3Bucket')}."
    )


class Updater:
    def __init__(
        self, aws: Aws, cli: Cli, cluster: Stack, timeout: float, report: Report, debt_is_expected: bool = False
    ) -> None:
        self.aws, self.cli, self.cluster, self.timeout, self.report = aws, cli, cluster, timeout, report
        self._path = records.path("cluster-updates", cluster.name)
        stored = records.read(aws, self._path, [field.name for field in fields(Debt)])
        self._recorded = stored is not None
        # A record of a deleted cluster of the same name says nothing about this one.
        self.debt = Debt(**stored) if stored and stored["stack_id"] == cluster.id else Debt(cluster.id)
        self.live = _stored_config(aws, cluster)
        if self.owes and not debt_is_expected:
            left = (
                "the fleet stopped" if self.debt.start_fleet else f"QueueUpdateStrategy: {self.debt.borrowed_strategy}"
            )
            report.warnings.append(f"An unfinished run may have left {left}. The next update puts that back.")

    @property
    def owes(self) -> bool:
        return self.debt != Debt(self.cluster.id)

    def own_config(self, stored: Config) -> Config:
        """Without the strategy that an unfinished run borrowed."""
        borrowed = self.debt.borrowed_strategy
        return (
            stored.with_strategy(self.debt.own_strategy) if borrowed and stored.strategy == borrowed else stored.copy()
        )

    def check_stop(self, plan: UpdatePlan, allowed: bool) -> None:
        if plan.method != STOP:
            return
        status = fleet.status(self.aws, self.cluster)
        if status == fleet.PROTECTED:
            raise Refusal(
                f"{fleet.protected_message(self.cluster)} The update needs the fleet stopped, and it could not be put "
                "back as it is. Start or stop it with pcluster_fleet first."
            )
        if not allowed and not fleet.STOP.covers(status):
            nodes = stack.compute_nodes(self.aws, self.cluster)
            raise Refusal(
                f"The fleet of {self.cluster.name} must stop for this change: {plan.reason}. That terminates "
                f"{stack.describe_nodes(nodes) if nodes else 'every compute node (now none)'}. "
                "If that is intended, set allow_fleet_stop, or for the playbooks pcluster_capacity_allow_fleet_stop."
            )

    def _owe(self, debt: Debt) -> None:
        self.debt, self._recorded = debt, True
        records.write(self.aws, self._path, asdict(debt), overwrite=True)

    def apply(self, plan: UpdatePlan, wait: bool) -> None:
        if plan.method == NOTHING:
            return
        if (
            plan.method == STRATEGY_ONLY
            and self.debt.borrowed_strategy
            and self.live.strategy == self.debt.borrowed_strategy
        ):
            # An unfinished run left only this to do, and putting it back waits for starting nodes.
            self._owe(replace(self.debt, own_strategy=plan.wanted.strategy))
            return
        if plan.method == STOP:
            status = fleet.status(self.aws, self.cluster)
            if not fleet.STOP.covers(status):
                self._owe(replace(self.debt, start_fleet=True))
            self.report.changed = True
            fleet.request(self.aws, self.cluster, fleet.STOP, status)
            fleet.await_status(self.aws, self.cluster, fleet.STOP, self.timeout)
        if plan.borrowed:
            self._owe(replace(self.debt, borrowed_strategy=plan.borrowed.strategy, own_strategy=plan.wanted.strategy))
        self.report.changed = True
        # To pcluster another strategy is no change, and only a forced update stores it.
        self.cli.update(plan.borrowed or plan.wanted, force=plan.method == STRATEGY_ONLY)
        self.report.values["status"] = "UPDATE_IN_PROGRESS"
        if wait or self.owes:
            outcome(self.aws, self.cluster.name, self.timeout, self.report)
        if not plan.borrowed:
            # The config now stored has the strategy that its owner wrote.
            self.debt = replace(self.debt, borrowed_strategy=None, own_strategy=None)

    def _restore_strategy(self, cluster: Stack) -> None:
        stored = _stored_config(self.aws, cluster)
        if (own := self.own_config(stored)).strategy == stored.strategy:
            return
        try:
            starting_nodes.wait(self.aws, cluster, stored, self.timeout)
            self.cli.update(own, force=True)
            outcome(self.aws, cluster.name, self.timeout, self.report)
        except FleetError as error:
            raise FleetError(
                f"{error} The cluster may still have QueueUpdateStrategy: {stored.strategy}, with which an update made "
                "by hand does not wait for jobs."
            ) from error

    def _put_back(self, strategy_too: bool) -> None:
        if self.owes:
            self.report.changed = True
            cluster = stack.working(self.aws, self.cluster.name)
            if self.debt.start_fleet and fleet.STOP.covers(status := fleet.status(self.aws, cluster)):
                fleet.request(self.aws, cluster, fleet.START, status)
                fleet.await_status(self.aws, cluster, fleet.START, self.timeout)
            if self.debt.borrowed_strategy:
                if not strategy_too:
                    self._owe(replace(self.debt, start_fleet=False))
                    return
                self._restore_strategy(cluster)
        if self._recorded:
            records.delete(self.aws, self._path)

    @contextmanager
    def putting_back(self, strategy_later: bool = False) -> Iterator[None]:
        """With `strategy_later`, work that succeeds leaves a borrowed strategy for `finish`."""
        if self.report.check_mode:
            yield
            return
        failure = ""
        try:
            yield
        except FleetError as error:
            failure = f"{error} "
        try:
            self._put_back(strategy_too=bool(failure) or not strategy_later)
        except FleetError as error:
            owed = "start the fleet" if self.debt.start_fleet else "finish"
            raise FleetError(f"{failure}{error} The next run will {owed}.") from error
        if failure:
            raise FleetError(failure.strip() + " The fleet was put back as it was." * self.debt.start_fleet)

    def finish(self) -> None:
        with self.putting_back():
            pass
