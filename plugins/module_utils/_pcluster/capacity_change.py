"""The cluster's part in the capacity playbooks: what they have in common."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from .._aws.session import Aws
from .._aws.stacks import Stack
from .._capacity.reservations import Reservation
from .._host import times, wording
from .._host.errors import Refusal
from .._host.ownership import LEASE_SECONDS
from .._host.report import Report
from . import attach, block_rules, completion, config, fleet, stack, summary, terminations, update_plan
from .cli import Cli
from .config import Config
from .hold import ClusterHold
from .terminations import Terminations
from .update import Updater, stored_config
from .update_plan import Method, UpdatePlan

GUARD_PREFIX = "gpufleet-end-"


@dataclass(frozen=True)
class CapacityChangeRequest:
    cluster_name: str
    executable: str
    suppress_validators: Sequence[str]
    allow_repoint: bool
    allow_fleet_stop: bool
    allow_terminate: bool
    # Whether the playbook can see jobs, and so empties queues before their nodes go.
    manage_slurm: bool
    # The queues that it has emptied. None only plans.
    emptied: Sequence[str] | None
    # The single nodes that it has emptied.
    emptied_nodes: Sequence[str]
    # Whether it will ask for a stopped fleet and a borrowed strategy to be put back, once it has guarded the blocks.
    finish_later: bool
    wait_timeout: int

    @property
    def only_plans(self) -> bool:
        return self.emptied is None

    def cli(self, aws: Aws, cluster: Stack) -> Cli:
        return Cli(self.executable, aws, cluster.name, stack.version_of(cluster), self.suppress_validators)

    @property
    def may_repoint(self) -> bool:
        return self.allow_repoint or self.allow_fleet_stop


def describe_guards(
    aws: Aws, config: Config, block_id: str | None, unguarded: Collection[str]
) -> list[dict[str, object]]:
    """The Slurm reservations that keep jobs from running past each block's end. This run is about `block_id`."""
    guards: list[dict[str, object]] = []
    for block in block_rules.look_up(aws, config).values():
        held = [resource for resource in config.resources() if resource.reservation_id == block.id]
        if block.is_block and block.seconds_left:
            nodes = [f"{found.queue}-st-{found.name}-[1-{config.count(found, 'MinCount')}]" for found in held]
            guards.append(
                {
                    "name": GUARD_PREFIX + block.id,
                    "start_time": times.iso(block.termination),
                    "nodes": nodes,
                    "queues": sorted({resource.queue for resource in held}),
                    "requested": block.id == block_id,
                    "unguarded": block.id in unguarded,
                }
            )
    return guards


def finish(hold: ClusterHold, request: CapacityChangeRequest, report: Report) -> None:
    """Starts the fleet that an update stopped, and puts back the QueueUpdateStrategy that it borrowed."""
    aws = hold.aws
    cluster = stack.usable(aws, request.cluster_name, request.wait_timeout)
    Updater(hold, request.cli(aws, cluster), cluster, request.wait_timeout, report, is_resuming=True).finish()


def await_stable(hold: ClusterHold, timeout: float) -> list[dict[str, object]]:
    """Returns the guards of the blocks that the cluster then has."""
    hold.renew(LEASE_SECONDS)
    with hold.renewing():
        completion.wait(hold, timeout)
    live = stored_config(hold.aws, stack.usable(hold.aws, hold.name))
    found = describe_guards(hold.aws, live, None, hold.state.unguarded)
    hold.renew(leaving=None)
    return found


class Change:
    def __init__(self, hold: ClusterHold, request: CapacityChangeRequest, file: Config | None, report: Report) -> None:
        aws = self.aws = hold.aws
        self.hold, self.request, self.file, self.report = hold, request, file, report
        if file and not os.access(os.path.dirname(os.path.realpath(file.source)), os.W_OK):
            raise Refusal(f"{file.source} could not be written afterwards: its folder is read-only.")
        cluster = stack.usable(aws, request.cluster_name, None if report.check_mode else request.wait_timeout)
        self.updater = Updater(hold, request.cli(aws, cluster), cluster, request.wait_timeout, report)
        self.base = file or self.updater.own_config(self.updater.live)
        head = stack.running_head_node(aws, cluster, "the cluster cannot be changed. Start it first.")
        self.fleet_status = fleet.status(aws, cluster)
        # The summary's last lines.
        self.costs: list[str] = []
        custom = self.updater.live.get("Scheduling", "SlurmSettings", "CustomSlurmSettings")
        report.values.update(
            aws.account_and_region,
            head_node=head.as_head_node(cluster),
            slurm_cluster_name=config.slurm_setting(custom, "ClusterName") or cluster.name,
            fleet_status=self.fleet_status,
            to_deactivate=[],
        )

    def zones(self, choices: Mapping[str, list[str]]) -> dict[str, str]:
        ids = sorted({subnet for subnets in choices.values() for subnet in subnets})
        found = self.aws.items("ec2:DescribeSubnets", "Subnets", SubnetIds=ids)
        return {subnet["SubnetId"]: subnet["AvailabilityZone"] for subnet in found}

    def subnets_for(
        self, block: Reservation, choices: Mapping[str, list[str]], zone_of: Mapping[str, str]
    ) -> dict[str, str]:
        """Refuses a block that the queues could not use."""
        if block.platform != self.base.platform:
            raise Refusal(f"The block's platform is {block.platform}, and the cluster's Os needs {self.base.platform}.")
        attach.usable_zones(choices, zone_of, (block.zone,))
        return {queue: next(s for s in subnets if zone_of[s] == block.zone) for queue, subnets in choices.items()}

    def check_blocks(
        self, wanted: Config, droppable: Collection[str] = (), unbought: Reservation | None = None
    ) -> None:
        live = self.updater.live
        if live.data != wanted.data:
            known = block_rules.look_up(self.aws, live, wanted) | ({unbought.id: unbought} if unbought else {})
            self.report.warnings += block_rules.check(live, wanted, known, droppable)

    def plan(self, wanted: Config) -> UpdatePlan:
        return update_plan.plan(self.updater.cli, self.updater.live, wanted, borrow=config.TERMINATE)

    def terminations(self, plan: UpdatePlan, also: Collection[str] = ()) -> Terminations:
        live = self.updater.live
        if self.fleet_status == fleet.STOP.reached or not (plan.queues or also):
            return Terminations((), {})
        return terminations.of(live, plan, block_rules.look_up(self.aws, live), also)

    def check_terminations(self, plan: UpdatePlan, terminated: Terminations) -> None:
        """Refuses unless these nodes may go."""
        request = self.request
        self.updater.check_stop(plan, request.allow_fleet_stop)
        jobs_unknown = not (request.manage_slurm or request.allow_terminate or request.allow_fleet_stop)
        if jobs_unknown and (nodes := terminated.among(stack.compute_nodes(self.aws, self.updater.cluster))):
            raise Refusal(
                f"This terminates {stack.describe_nodes(nodes)}, and without the head node their jobs cannot be "
                "waited for. Set pcluster_capacity_allow_terminate if they may be lost."
            )
        if request.emptied is None:
            return
        emptied = set(request.emptied_nodes)
        shrinking = {found.queue for found, names in terminated.nodes.items() if set(names) - emptied}
        if unexpected := {*terminated.queues, *shrinking} - set(request.emptied):
            raise Refusal(
                f"The cluster changed during this run, and {', '.join(sorted(unexpected))} would now lose nodes. "
                "Run again."
            )

    def _summarize(self, wanted: Config, plan: UpdatePlan, terminated: Terminations, block_id: str | None) -> None:
        report, request, updater = self.report, self.request, self.updater
        be = "would be" if report.check_mode else "will be" if request.only_plans else "was"
        inactive = report.values["to_deactivate"]
        queues = ", ".join(dict.fromkeys([*terminated.queues, *inactive]))
        jobs = "after its last job" if request.manage_slurm else "with no wait for its jobs"
        losses = [f"Each node of {queues} {be} terminated, {jobs}."] if queues else []
        if terminated.nodes:
            losses.append(f"Each of the nodes {wording.some(terminated.node_names)} {be} terminated, {jobs}.")
        lines = [
            f"The cluster is {request.cluster_name}, in {self.aws}.",
            *summary.of_queues(updater.live, wanted, block_id, be),
            *(f"The queue {queue} {be} made INACTIVE." for queue in inactive),
            summary.of_fleet(plan, self.fleet_status, updater.pending.start_fleet, be),
            *losses,
        ]
        report.values.update(summary=[*lines, *self.costs], notice=lines if losses and not report.check_mode else [])

    def report_and_apply(
        self, wanted: Config, plan: UpdatePlan, terminated: Terminations, block_id: str | None
    ) -> None:
        report, updater = self.report, self.updater
        file_differs = bool(self.file and self.file.text != wanted.text)
        work = plan.method is not Method.NOTHING or updater.has_pending_restore or file_differs
        report.warnings += plan.warnings
        report.values.update(
            to_empty=list(terminated.queues),
            nodes_to_empty=terminated.node_names,
            needs_fleet_stop=plan.method is Method.FLEET_STOP,
        )
        report.values["to_remove"] = sorted(set(updater.live.queues()) - set(wanted.queues()))
        report.values["guards"] = describe_guards(self.aws, wanted, block_id, self.hold.state.unguarded)
        report.values["guards_to_keep"] = sorted(GUARD_PREFIX + found for found in wanted.reservation_ids())
        if self.fleet_status == fleet.PROTECTED:
            report.warnings.append(fleet.protected_message(updater.cluster))
        elif fleet.STOP.includes(self.fleet_status) and not updater.pending.start_fleet:
            report.warnings.append(f"The fleet is {self.fleet_status}: no node starts until it is set running.")
            idle = fleet.idle_warnings(self.aws, updater.cluster)
            report.warnings += idle
            self.costs += idle
        self._summarize(wanted, plan, terminated, block_id)
        applying = not self.request.only_plans
        if work and (applying or report.check_mode):
            report.changed = True
            report.values["diff"] = config.diff(self.base if plan.method is Method.NOTHING else updater.live, wanted)
        if applying and not report.check_mode:
            unguarded, is_update = self.hold.state.unguarded, plan.method is not Method.NOTHING
            if self.request.manage_slurm and is_update and block_id and block_id not in unguarded:
                # For whichever run reopens the queues.
                self.hold.renew(unguarded=(*unguarded, block_id))
            replaced = completion.replaced_instances(self.aws, updater.cluster, plan, terminated)
            with updater.restoring(self.request.finish_later):
                updater.apply(plan, wait=True, replaced=replaced)
            report.values["to_finish"] = self.request.finish_later and updater.has_pending_restore
            if self.file and file_differs:
                config.save(wanted, self.file.source)
