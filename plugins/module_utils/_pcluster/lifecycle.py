"""Creates, updates and deletes a cluster from a user's file."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from .._aws import stacks
from .._aws.session import Aws
from .._aws.stacks import Stack
from .._host.errors import FleetError, Refusal
from .._host.report import Report
from . import block_rules, config, hold, stack, terminations, update, update_plan
from .cli import Cli
from .config import Config
from .hold import ClusterHold
from .update_plan import Method


@dataclass(frozen=True)
class ClusterRequest:
    cluster_name: str
    executable: str
    suppress_validators: Sequence[str]
    allow_fleet_stop: bool
    allow_terminate: bool
    allow_drop_blocks: Sequence[str]
    wait: bool
    wait_timeout: int

    def cli(self, aws: Aws, cluster: Stack | None) -> Cli:
        version = stack.version_of(cluster) if cluster else None
        return Cli(self.executable, aws, self.cluster_name, version, self.suppress_validators)


def _holding(aws: Aws, request: ClusterRequest, report: Report) -> AbstractContextManager[ClusterHold | None]:
    """A cluster that does not exist has no hold, and CloudFormation lets only one run create it."""
    if not stack.find(aws, request.cluster_name):
        return nullcontext()
    patience = request.wait_timeout if request.wait else 0
    return hold.for_module(aws, request.cluster_name, "pcluster_cluster", patience, report)


def _find(aws: Aws, request: ClusterRequest, report: Report) -> Stack | None:
    timeout = request.wait_timeout if request.wait and not report.check_mode else None
    cluster = stack.find(aws, request.cluster_name, timeout)
    report.values.update(aws.account_and_region, status=stack.status_of(cluster), change_set=[])
    return cluster


def _create(aws: Aws, request: ClusterRequest, wanted: Config, report: Report) -> None:
    report.warnings += block_rules.check(None, wanted, block_rules.look_up(aws, wanted), ())
    report.warnings += request.cli(aws, None).create(wanted, report.check_mode).warnings
    report.changed = True
    report.values.update(diff=config.diff(None, wanted), status="CREATE_IN_PROGRESS")
    if request.wait and not report.check_mode:
        update.await_success(aws, request.cluster_name, request.wait_timeout, report)


def present(aws: Aws, request: ClusterRequest, wanted: Config, report: Report) -> None:
    with _holding(aws, request, report) as held:
        cluster = _find(aws, request, report)
        if not cluster:
            _create(aws, request, wanted, report)
        elif held:
            _update(held, request, cluster, wanted, report)
        else:
            raise Refusal(f"Someone else has just created {cluster.name}. Run again.")


def _update(held: ClusterHold, request: ClusterRequest, cluster: Stack, wanted: Config, report: Report) -> None:
    aws = held.aws
    stacks.require_usable(aws, cluster)
    updater = update.Updater(held, request.cli(aws, cluster), cluster, request.wait_timeout, report)
    live = updater.live
    with updater.restoring():
        known = {}
        if live.data != wanted.data:
            known = block_rules.look_up(aws, live, wanted)
            report.warnings += block_rules.check(live, wanted, known, request.allow_drop_blocks)
            stack.running_head_node(aws, cluster, "an update would fail. Start it first.")
        plan = update_plan.plan(updater.cli, live, wanted)
        report.warnings += plan.warnings
        report.values.update(change_set=list(plan.changes), needs_fleet_stop=plan.method is Method.FLEET_STOP)
        updater.check_stop(plan, request.allow_fleet_stop)
        unasked = plan.method is Method.TERMINATE and not (request.allow_terminate or request.allow_fleet_stop)
        if unasked and (nodes := terminations.of(live, plan, known).among(stack.compute_nodes(aws, cluster))):
            raise Refusal(
                f"With QueueUpdateStrategy: TERMINATE, this change terminates up to {stack.describe_nodes(nodes)} "
                f"with their jobs: {plan.reason}. Set allow_terminate if that is intended."
            )
        if plan.method is not Method.NOTHING:
            report.values["diff"] = config.diff(live, wanted)
        if report.check_mode:
            report.changed = plan.method is not Method.NOTHING or updater.has_pending_restore
        else:
            updater.apply(plan, request.wait)


def _delete(held: ClusterHold, request: ClusterRequest, cluster: Stack) -> None:
    aws = held.aws
    try:
        with held.sending("pcluster is asking for its deletion", by_pcluster=True) as watcher:
            request.cli(aws, cluster).watched_by(watcher).delete()
    except FleetError:
        # pcluster reads the stack again after asking for its deletion, and fails if it is gone by then.
        left = stacks.find(aws, cluster.name)
        if left and left.status != "DELETE_IN_PROGRESS":
            raise


def absent(aws: Aws, request: ClusterRequest, report: Report) -> None:
    with _holding(aws, request, report) as held:
        cluster = _find(aws, request, report)
        if held and cluster and cluster.status != "DELETE_IN_PROGRESS":
            _remove(held, request, cluster, report)


def _remove(held: ClusterHold, request: ClusterRequest, cluster: Stack, report: Report) -> None:
    aws = held.aws
    if not request.allow_terminate and (nodes := stack.compute_nodes(aws, cluster)):
        raise Refusal(
            f"Deleting {cluster.name} terminates {stack.describe_nodes(nodes)} at once, with their jobs. "
            "Set allow_terminate if that is intended."
        )
    text = stack.config_text(aws, cluster)
    live = Config(text, f"the config of {cluster.name}") if text else None
    block_rules.check(live, None, block_rules.look_up(aws, live), request.allow_drop_blocks)
    if not report.check_mode:
        _delete(held, request, cluster)
    report.changed = True
    report.values.update(diff=config.diff(live, None), status="DELETE_IN_PROGRESS")
    if request.wait and not report.check_mode:
        update.await_success(aws, cluster.name, request.wait_timeout, report)
