"""A ParallelCluster with static nodes: its stack, its fleet, its head node, and `pcluster update-cluster`."""

from __future__ import annotations

import functools
import json
import time
from datetime import timedelta
from pathlib import Path

import yaml

from lab.cloud.head_node import NEXT_STATUS, static_nodes
from lab.cloud.query import ApiError
from lab.cloud.reservations import now
from lab.cloud.stacks import Stacks

from .programs import Exit
from .scheduler import Unknown
from .slurm import Node, Slurm

NAME, VERSION = "research", "3.16.1"
CONFIG = """\
Image:
  Os: ubuntu2204
Scheduling:
  Scheduler: slurm
  SlurmQueues:
    - Name: train
      CapacityType: CAPACITY_BLOCK
      Networking:
        SubnetIds: [subnet-a]
      ComputeResources:
        - Name: p5
          InstanceType: p5.48xlarge
          MinCount: 2
          MaxCount: 2
          CapacityReservationTarget:
            CapacityReservationId: {block}
"""
# By pcluster's update policies. A change of the first kind replaces all of the queue's nodes.
REPLACING = ("CapacityType", "CapacityReservationTarget", "InstanceType", "Networking", "Efa")
HARMLESS = ("CustomSlurmSettings", "HealthChecks")
MUST_STOP = "All compute nodes must be stopped or QueueUpdateStrategy must be set"


@functools.cache
def _parsed(text):
    return yaml.load(text, yaml.CSafeLoader)


@functools.cache
def _nodes(text):
    return {node.name: node for node in static_nodes(_parsed(text))}


def _strategy(text):
    return _parsed(text)["Scheduling"].get("SlurmSettings", {}).get("QueueUpdateStrategy")


def _by_name(items):
    return {item["Name"]: item for item in items}


def _differences(path, old, new):
    """Each parameter that differs, and whether nodes go for it: `all` of the queue, `some`, or none."""
    for key in sorted(key for key in {*old, *new} if old.get(key) != new.get(key)):
        if key in ("SlurmQueues", "ComputeResources"):
            before, after = _by_name(old[key]), _by_name(new[key])
            if before.keys() != after.keys():
                yield f"{path}.{key}", "some" if before.keys() - after.keys() else None
            for name in (name for name in before if name in after):
                yield from _differences(f"{path}.{key}[{name}]", before[name], after[name])
        elif key in ("MinCount", "MaxCount"):
            yield f"{path}.{key}", "some" if new.get(key, 0) < old.get(key, 0) else None
        elif key in (*REPLACING, *HARMLESS):
            yield f"{path}.{key}", "all" if key in REPLACING else None
        elif key != "SlurmSettings":
            raise Unknown(f"pcluster's update policy for {path}.{key}")


class ParallelCluster:
    def __init__(self, world, fleet_status):
        self.world, self.reservations, self.status = world, world.account.reservations, fleet_status
        block = {"InstanceType": "p5.48xlarge", "TotalInstanceCount": 2, "AvailabilityZone": "us-east-1a"}
        block |= {"InstancePlatform": "Linux/UNIX", "ReservationType": "capacity-block"}
        block |= {"InstanceMatchCriteria": "targeted", "EndDate": now() + timedelta(days=7)}
        self.block = self.reservations.add(block, {}, None)
        self.block.tags["Name"] = "owned"
        self.stacks, self.configs, self.doomed = Stacks(), [], set()
        self.stacks.create_stack({"StackName": NAME, "Tags": [{"Key": "parallelcluster:version", "Value": VERSION}]})
        self.stack = self.stacks.all[NAME]
        resume_program = "/opt/parallelcluster/scripts/slurm/slurm_resume"
        self.slurm = Slurm(world, NAME, self._danger, world.random.choice([0.02, 1]), resume_program)
        self._finish_update(CONFIG.format(block=self.block.fields["CapacityReservationId"]))
        world.account.services += [self, self.stacks]

    @property
    def nodes(self):
        """The static ones of the config in force."""
        return _nodes(self.configs[-1])

    @property
    def strategy(self):
        return _strategy(self.configs[-1])

    @property
    def is_at_rest(self):
        return self.stack.status == "UPDATE_COMPLETE"

    def _danger(self, name):
        return "the stack's update will terminate" if name in self.doomed else None

    def _power(self):
        for name, node in self.slurm.nodes.items():
            block = self.reservations.all.get(self.nodes[name].reservation_id)
            if self.is_stopped or (block and block.current_state != "active"):
                # Only a stop of the fleet gets here with a job, and its user has allowed that.
                node.instance = node.job = None
            elif not node.instance:
                node.instance = f"i-{next(self.world.scheduler.counter)}"

    def _finish_update(self, text):
        self.configs.append(text)
        self.stack.parameters = {"ResourcesS3Bucket": "bucket", "ConfigVersion": str(len(self.configs) - 1)}
        self.stack.note(NAME, "UPDATE_COMPLETE")
        slurm, kept = self.slurm, {name: node for name, node in self.slurm.nodes.items() if name not in self.doomed}
        slurm.nodes = {name: kept.get(name) or Node(name, node.queue, None) for name, node in self.nodes.items()}
        queues, new = _by_name(_parsed(text)["Scheduling"]["SlurmQueues"]), "INACTIVE" if self.is_stopped else "UP"
        slurm.partitions, self.doomed = {queue: slurm.partitions.get(queue, new) for queue in queues}, set()
        self._power()
        self.world.log("The stack is at rest.")

    @property
    def is_stopped(self):
        return self.status in ("STOPPING", "STOPPED", "START_REQUESTED")

    def _move_fleet(self):
        """As clusterstatusmgtd, which sets every partition's state."""
        if self.status in NEXT_STATUS:
            self.status = NEXT_STATUS[self.status]
            if self.status in NEXT_STATUS:
                self.slurm.partitions = dict.fromkeys(self.slurm.partitions, "INACTIVE" if self.is_stopped else "UP")
                self.world.scheduler.later(30, self._move_fleet)
            self._power()
            self.world.log(f"The fleet is {self.status}.")

    def pcluster(self, command, *arguments):
        if command == "version":
            return json.dumps({"version": VERSION})
        options = dict(zip(arguments[::2], arguments[1::2]))
        if command != "update-cluster" or "--suppress-validators" in options:
            raise Unknown(f"pcluster {command} {arguments}")
        try:
            text = Path(options["--cluster-configuration"]).read_text()
        except OSError as error:
            raise Exit(out=json.dumps({"message": f"Bad Request: {error}"})) from None
        time.sleep(8)
        return self._update(text, options.get("--dryrun") == "true", options.get("--force-update") == "true")

    def _update(self, text, is_dry_run, is_forced):
        old, new = (_parsed(each)["Scheduling"] for each in (self.configs[-1], text))
        changes = dict(_differences("Scheduling", old, new))
        reply = {"changeSet": [{"parameter": parameter} for parameter in changes]}
        may_disturb = is_forced or self.status == "STOPPED" or _strategy(text) == "TERMINATE"
        errors = [{"parameter": name, "message": MUST_STOP} for name in changes if changes[name] and not may_disturb]
        if not self.is_at_rest:
            reply = {"message": f"Cannot execute update while stack is in {self.stack.status} status."}
        elif errors:
            reply |= {"message": "Update failure", "updateValidationErrors": errors}
        elif not (changes or is_forced):
            reply = {"message": "Bad Request: No changes found in your cluster configuration."}
        elif is_dry_run:
            reply["message"] = "Request would have succeeded, but DryRun flag is set."
        if "message" in reply:
            raise Exit(out=json.dumps(reply))
        replaced = {name.split("[")[1].partition("]")[0] for name in changes if changes[name] == "all"}
        self.doomed = {name for name, node in self.nodes.items() if node.queue in replaced or name not in _nodes(text)}
        self.stack.note(NAME, "UPDATE_IN_PROGRESS")
        self.world.scheduler.later(self.world.work_seconds, lambda: self._finish_update(text))
        return json.dumps(reply)

    def get_object(self, request):
        return {"Body": self.configs[int(request["VersionId"])].encode()}

    def get_item(self, request):
        """Any other item says that a node has started."""
        is_fleet = request["Key"]["Id"]["S"] == "COMPUTE_FLEET"
        return {"Item": {"Data": {"M": {"status": {"S": self.status}} if is_fleet else {}}}}

    def update_item(self, request):
        values = request["ExpressionAttributeValues"]
        if values[":seen"]["S"] != self.status:
            raise ApiError("ConditionalCheckFailedException")
        self.status = values[":new"]["S"]
        self.world.scheduler.later(self.world.random.uniform(1, 60), self._move_fleet)
        return {}

    def describe_instances(self, request):
        filters = {each["Name"]: each["Values"] for each in request["Filters"]}
        tags = {"i-head": {}}
        if filters["tag:parallelcluster:node-type"] == ["Compute"]:
            running = {node.instance: self.nodes[name] for name, node in self.slurm.nodes.items() if node.instance}
            tags = {key: {"queue-name": on.queue, "compute-resource-name": on.resource} for key, on in running.items()}
        instances = [
            {"InstanceId": name, "State": {"Name": "running"}, "LaunchTime": now()}
            | {"Tags": [{"Key": f"parallelcluster:{key}", "Value": value} for key, value in own.items()]}
            for name, own in tags.items()
        ]
        return {"Reservations": [{"Instances": instances}]}
