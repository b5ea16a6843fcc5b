"""The cluster's part in the capacity playbooks: what they have in common."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from .._aws.session import Aws
from .._capacity.reservations import Reservation
from .._host import times
from .._host.errors import Refusal
from .._host.report import Report
from . import attach, block_rules, config, fleet, stack, update_plan
from .cli import Cli
from .config import Config
from .update import Updater
from .update_plan import UpdatePlan

GUARD = "gpufleet-end-"


@dataclass(frozen=True)
class Request:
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
    wait_timeout: int

    @property
    def may_repoint(self) -> bool:
        return self.allow_repoint or self.allow_fleet_stop


class Change:
    def __init__(self, aws: Aws, request: Request, file: Config | None, report: Report) -> None:
        self.aws, self.request, self.file, self.report = aws, request, file, report
        if file and not os.access(os.path.dirname(os.path.realpath(file.source)), os.W_OK):
            raise Refusal(f"{file.source} could not be written afterwards: its folder is read-only.")
        cluster = stack.working(aws, request.cluster_name, None if report.check_mode else request.wait_timeout)
        cli = Cli(request.executable, aws.region, cluster.name, stack.version_of(cluster), request.suppress_validators)
        self.updater = Updater(aws, cli, cluster, request.wait_timeout, report)
        self.base = file or self.updater.own_config(self.updater.live)
        head = stack.running_head_node(aws, cluster, "the cluster cannot be changed. Start it first.")
        self.fleet_status = fleet.status(aws, cluster)
        custom = self.updater.live.get("Scheduling", "SlurmSettings", "CustomSlurmSettings")
        report.values.update(
            aws.place,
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

    def disturbed(self, plan: UpdatePlan, also: Iterable[str] = ()) -> list[str]:
        """The queues whose nodes would go, once it is clear that they may."""
        request = self.request
        self.updater.check_stop(plan, request.allow_fleet_stop)
        # A user's file may have a queue that the cluster has not.
        live = set(self.updater.live.queues()) if self.fleet_status != fleet.STOP.reached else set()
        queues = sorted(live.intersection([*plan.queues, *also]))
        blind = not (request.manage_slurm or request.allow_terminate or request.allow_fleet_stop)
        if queues and blind and (nodes := stack.compute_nodes(self.aws, self.updater.cluster, queues)):
            raise Refusal(
                f"This terminates {stack.describe_nodes(nodes)}, and without the head node their jobs cannot be "
                "waited for. Set pcluster_capacity_allow_terminate if they may be lost."
            )
        if request.emptied is not None and (unexpected := set(queues) - set(request.emptied)):
            raise Refusal(
                f"The cluster changed during this run, and {', '.join(sorted(unexpected))} would now lose nodes. "
                "Run again."
            )
        return queues

    def _guards(self, wanted: Config, subject: str | None) -> list[dict[str, object]]:
        """What the head node needs to keep jobs clear of each block's end."""
        guards: list[dict[str, object]] = []
        for block in block_rules.look_up(self.aws, wanted).values():
            held = [resource for resource in wanted.resources() if resource.reservation_id == block.id]
            if block.is_block and block.seconds_left:
                nodes = [f"{found.queue}-st-{found.name}-[1-{wanted.count(found, 'MinCount')}]" for found in held]
                guards.append(
                    {
                        "name": GUARD + block.id,
                        "start_time": times.iso(block.termination),
                        "nodes": nodes,
                        "queues": sorted({resource.queue for resource in held}),
                        "asked": block.id == subject,
                    }
                )
        return guards

    def conclude(self, wanted: Config, plan: UpdatePlan, queues: list[str], subject: str | None) -> None:
        report, updater = self.report, self.updater
        file_differs = bool(self.file and self.file.text != wanted.text)
        work = plan.method != update_plan.NOTHING or updater.owes or file_differs
        report.warnings += plan.warnings
        report.values.update(to_empty=queues, needs_fleet_stop=plan.method == update_plan.STOP)
        report.values["to_remove"] = sorted(set(updater.live.queues()) - set(wanted.queues()))
        report.values["guards"] = self._guards(wanted, subject)
        report.values["guards_to_keep"] = sorted(GUARD + found for found in wanted.reservation_ids())
        if self.fleet_status == fleet.PROTECTED:
            report.warnings.append(fleet.protected_message(updater.cluster))
        elif fleet.STOP.covers(self.fleet_status) and not updater.debt.start_fleet:
            report.warnings.append(f"The fleet is {self.fleet_status}: no node starts until it is set running.")
        applying = self.request.emptied is not None
        if work and (applying or report.check_mode):
            report.changed = True
            report.values["diff"] = config.diff(
                self.base if plan.method == update_plan.NOTHING else updater.live, wanted
            )
        if applying and not report.check_mode:
            with updater.putting_back():
                updater.apply(plan, wait=True)
            if self.file and file_differs:
                config.save(wanted, self.file.source)
