"""The cloud's state, how it moves on by itself, and what a test can ask of it."""

from __future__ import annotations

import contextlib
import importlib.metadata
import threading
from dataclasses import asdict
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import urlsplit

import yaml
from botocore.exceptions import ClientError

from lab.cloud.account import CONFIG, Account
from lab.cloud.blocks import Blocks
from lab.cloud.head_node import HeadNode
from lab.cloud.knobs import Fault, Knobs
from lab.cloud.query import Fields
from lab.cloud.reservations import Reservations, now
from lab.cloud.slurm import Slurm
from lab.cloud.stacks import Stack, Stacks


class World:
    """Each public method but `tick` is a command of `control.Cloud.ask`."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.knobs, self.stacks = Knobs(), Stacks()
        self.reservations = Reservations(self.knobs)
        self.blocks = Blocks(self.reservations)
        self.heads: dict[str, HeadNode] = {}
        self.log: list[str] = []

    def open_account(self, url: str) -> None:
        self.account = Account(url)

    def _finish(self, stack: Stack) -> None:
        operation = stack.status.partition("_")[0]
        outcome = self.knobs.stack_outcome or f"{operation}_COMPLETE"
        if outcome.endswith("IN_PROGRESS"):
            return
        self.knobs.stack_outcome = None
        if outcome == "UPDATE_COMPLETE" and self.heads[stack.name].starting:
            outcome = "UPDATE_ROLLBACK_COMPLETE"
        if outcome != f"{operation}_COMPLETE":
            stack.note("HeadNodeWaitCondition", f"{operation}_FAILED", "Received FAILURE signal from the head node")
        elif operation == "DELETE":
            del self.stacks.all[stack.name]
            if head := self.heads.pop(stack.name, None):
                head.delete()
        else:
            url = urlsplit(str(stack.template_url))
            stored = self.account.s3.get_object(Bucket=url.netloc.partition(".s3.")[0], Key=url.path[1:])
            declared = yaml.load(stored["Body"].read(), yaml.CSafeLoader)["Parameters"]
            stack.parameters = {name: str(item["Default"]) for name, item in declared.items() if "Default" in item}
            if operation == "CREATE":
                self.heads[stack.name] = HeadNode(self.account, self.reservations, stack, None)
            self.heads[stack.name].load_config()
        stack.note(stack.name, outcome)

    def tick(self) -> None:
        self.reservations.tick()
        self.blocks.tick()
        for stack in [stack for stack in self.stacks.all.values() if stack.status.endswith("IN_PROGRESS")]:
            self._finish(stack)
        for head in () if self.knobs.head_node_hangs else self.heads.values():
            # A request may overtake the head node's own write.
            with contextlib.suppress(ClientError):
                head.tick()

    def ids(self) -> Fields:
        return {**self.account.ids, "config": CONFIG.format(**self.account.ids)}

    def add_cluster(
        self, name: str, config: str | None = None, version: str | None = None, with_slurm: bool = False
    ) -> None:
        """As create-cluster leaves it, without the seconds that takes."""
        version = version or importlib.metadata.version("aws-parallelcluster")
        self.stacks.create_stack({"StackName": name, "Tags": [{"Key": "parallelcluster:version", "Value": version}]})
        stack = self.stacks.all[name]
        stack.parameters = self.account.store_config(name, config or self.ids()["config"])
        self.heads[name] = HeadNode(self.account, self.reservations, stack, Slurm() if with_slurm else None)
        stack.note(name, "CREATE_COMPLETE")
        self.heads[name].tick()

    def add_reservation(self, fields: Fields, tags: dict[str, str], state: str | None = None, used: int = 0) -> str:
        def dated(given: Fields) -> Fields:
            return {
                k: dated(v) if isinstance(v, dict) else datetime.fromisoformat(v) if k.endswith("Date") else v
                for k, v in given.items()
            }

        added = self.reservations.add(dated(fields), {}, state)
        added.tags, added.used, added.made = tags, used, 0
        return str(added.fields["CapacityReservationId"])

    def forget(self, reservation_id: str) -> None:
        del self.reservations.all[reservation_id]

    def set(self, **knobs: Any) -> None:
        faults = {"faults": [Fault(**fault) for fault in knobs["faults"]]} if "faults" in knobs else {}
        vars(self.knobs).update(vars(Knobs(**{**asdict(self.knobs), "faults": self.knobs.faults, **knobs, **faults})))

    def reset(self) -> None:
        """All but moto's own state."""
        vars(self.knobs).update(vars(Knobs()))
        for head in self.heads.values():
            head.delete()
        for collection in (self.heads, self.stacks.all, self.reservations.all, self.blocks.extensions, self.log):
            collection.clear()

    def calls(self) -> list[str]:
        """The collection's own calls since this was last asked."""
        taken, self.log = self.log, []
        return taken

    def sold(self) -> Fields:
        """The truth, whatever is shown late."""
        return {
            "reservations": {name: found.describe() for name, found in self.reservations.all.items()},
            "extensions": [item for _, item in self.blocks.extensions],
        }

    def start_blocks(self) -> None:
        """Moves on by whole days, until every paid block has started."""
        for name, found in self.reservations.all.items():
            if found.is_block and found.current_state == "scheduled":
                self.blocks.shift(name, timedelta(days=(found.fields["StartDate"] - now()).days + 1))
        self.tick()

    def end_blocks(self, seconds_left: int = 0) -> None:
        """Moves on until the active blocks end in so many seconds."""
        for name, found in self.reservations.all.items():
            if found.is_block and found.current_state == "active":
                self.blocks.shift(name, found.fields["EndDate"] - now() - timedelta(seconds=seconds_left))
        self.tick()
