"""The store of a cluster's hold, in SSM. The rules are in _host/ownership."""

from __future__ import annotations

import os
import secrets
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from .._aws import records, versioned
from .._aws.session import DENIED, Aws, AwsError
from .._host import commands, ownership
from .._host.errors import FleetError, Refusal
from .._host.ownership import Held, Hold, Run
from .._host.processes import Life, Process
from .._host.report import Report
from . import cli, stack

RENEWAL_SECONDS = 30


@dataclass(frozen=True)
class Step:
    """A request that is about to be sent. Its sender may outlive ansible-playbook, and pcluster outlives any kill."""

    what: str
    # None while pcluster is being started.
    sender: Process | None
    until: float

    def may_go_on(self, now: float) -> bool:
        if self.sender == Process.of(os.getpid()):
            return False
        life = self.sender.life() if self.sender else Life.UNKNOWN
        return life is Life.RUNS or (life is Life.UNKNOWN and now < self.until)


@dataclass(frozen=True)
class Leaving:
    """Instances that an update terminates, once the stack no longer has this version of the config."""

    config_version: str
    instances: list[str]


@dataclass(frozen=True)
class HoldRecord:
    """All but `hold` passes from one holder to the next."""

    hold: Hold | None = None
    step: Step | None = None
    leaving: Leaving | None = None
    # The blocks that an update may have put in the cluster, and whose ends are not guarded yet.
    unguarded: tuple[str, ...] = ()

    @classmethod
    def of(cls, record: Mapping[str, Any] | None, path: str) -> HoldRecord:
        if not record:
            return cls()
        try:
            hold, step, leaving = record["hold"], record["step"], record["leaving"]
            return cls(
                hold and Hold.of(hold),
                step and Step(step["what"], step["sender"] and Process(**step["sender"]), float(step["until"])),
                leaving and Leaving(**leaving),
                tuple(record["unguarded"]),
            )
        except (KeyError, TypeError, ValueError) as error:
            raise Refusal(f"The SSM parameter {path} is damaged. Delete it while no run is under way.") from error

    def step_under_way(self) -> str:
        return self.step.what if self.step and self.step.may_go_on(time.time()) else ""


KEYS = tuple(field.name for field in fields(HoldRecord))


class ClusterHold:
    """One run's access to the hold. Without a run, it only reads."""

    def __init__(self, aws: Aws, name: str, run: Run | None = None) -> None:
        self.aws, self.name, self.run = aws, name, run
        self.subject, self.path = f"The cluster {name}", records.path("cluster-holds", name)
        self.state = HoldRecord()
        self._lock = threading.Lock()

    def read(self) -> HoldRecord:
        self.state = HoldRecord.of(versioned.read(self.aws, self.path, KEYS)[1], self.path)
        return self.state

    def _change(self, edit: Callable[[HoldRecord], HoldRecord | None]) -> None:
        def edit_record(record: versioned.Record | None) -> versioned.Record | None:
            self.state = HoldRecord.of(record, self.path)
            wanted = edit(self.state)
            self.state = wanted or self.state
            return asdict(wanted) if wanted else None

        with self._lock:
            versioned.change(self.aws, self.path, KEYS, edit_record)

    def _work(self, found: HoldRecord) -> str:
        """The work that forbids a takeover. An update with no holder does not: the new holder waits for it."""
        # In this order: a step that has ended has reached the stack.
        if step := found.step_under_way():
            return step
        cluster = stack.find(self.aws, self.name) if found.hold else None
        return f"the stack is {cluster.status}" if cluster and cluster.busy else ""

    def take(self, run: Run) -> None:
        def taken(found: HoldRecord) -> HoldRecord:
            return replace(found, hold=ownership.take(self.subject, found.hold, run, time.time(), self._work(found)))

        self._change(taken)
        self.run = run

    def renew(self, new_lease: float | None = None, **notes: Any) -> None:
        """Raises Lost. `notes` are fields of HoldRecord, stored in the same write.

        Only `new_lease` can shorten the lease. Each task gives one, so that a purchase's long lease ends with it.
        """
        if not (run := self.run):
            return

        def renewed(found: HoldRecord) -> HoldRecord:
            hold = ownership.renew(self.subject, found.hold, run, now := time.time())
            return replace(found, hold=replace(hold, until=now + new_lease) if new_lease else hold, **notes)

        self._change(renewed)

    def release(self, report: Report, **notes: Any) -> None:
        """The next run looks for unfinished work itself, so this is safe after any failure."""

        def released(found: HoldRecord) -> HoldRecord | None:
            is_ours = found.hold and self.run and found.hold.run.id == self.run.id
            return replace(found, hold=None, **notes) if is_ours else None

        try:
            self._change(released)
        except FleetError as error:
            report.warnings.append(f"The hold on {self.name} is left for the next run to take over. {error}")

    def warn_of_holder(self, report: Report) -> None:
        """Check mode takes no hold, and only warns of another run's."""
        found = self.read()
        if found.hold or found.step_under_way():
            held = Held(self.subject, found.hold, time.time(), self._work(found))
            is_over = ownership.judge(held) is ownership.Verdict.TAKE_OVER
            outlook = "That run is over, and the next takes its place." if is_over else "The plan may change meanwhile."
            report.warnings.append(f"{held.cause} {outlook}")

    @contextmanager
    def renewing(self) -> Iterator[None]:
        """Shows other machines that the run lives, however long the module waits."""
        done = threading.Event()

        def keep_renewing() -> None:
            while not done.wait(RENEWAL_SECONDS):
                # The renewal before the next step reports it.
                with suppress(FleetError):
                    self.renew()

        thread = threading.Thread(target=keep_renewing, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    @contextmanager
    def sending(self, what: str, by_pcluster: bool = False) -> Iterator[commands.Watcher]:
        """Around a request that changes the cluster. No run takes over while it may still be sent.

        It yields what must be told of the process that pcluster runs in.
        """
        step = Step(what, None if by_pcluster else Process.of(os.getpid()), time.time() + cli.SECONDS)

        def note(step: Step | None) -> None:
            # The step that is stored then ends by its time limit.
            with suppress(FleetError):
                self.renew(step=step)

        def note_child(pid: int, _timeout: float) -> None:
            note(step=replace(step, sender=Process.of(pid)))

        self.renew(step=step)
        # Not in `finally`: after an interrupt, pcluster runs on.
        try:
            yield note_child
        except FleetError:
            note(step=None)
            raise
        else:
            note(step=None)


def _take_for_module(hold: ClusterHold, module: str, patience: float, report: Report) -> None:
    title = f"the module {module}, run on {socket.gethostname()} (process {os.getpid()})"
    run = Run(secrets.token_hex(6), title, Process.of(os.getpid()))
    try:
        ownership.in_turn(hold.take, run, patience, report.warnings.append)
    except Held as held:
        raise Refusal(str(held)) from held


@contextmanager
def for_module(
    aws: Aws, name: str, module: str, patience: float, report: Report, may_be_denied: bool = False
) -> Iterator[ClusterHold]:
    """Holds the cluster while a module that is a run of its own works on it."""
    hold = ClusterHold(aws, name)
    try:
        if report.check_mode:
            hold.warn_of_holder(report)
        else:
            _take_for_module(hold, module, patience, report)
    except AwsError as error:
        if not (may_be_denied and error.code in DENIED):
            raise
        report.warnings.append(f"{name} is not held, so another run may change it at the same time. {error}")
    with ExitStack() as cleanup:
        if hold.run:
            cleanup.callback(hold.release, report)
            cleanup.enter_context(hold.renewing())
        yield hold


@contextmanager
def for_task(aws: Aws, name: str, run: Run, is_first: bool, report: Report) -> Iterator[ClusterHold]:
    """For one task of a playbook. The first takes the hold, and keeps it for the others unless it fails."""
    hold = ClusterHold(aws, name, None if report.check_mode else run)
    if report.check_mode:
        hold.warn_of_holder(report)
    elif is_first:
        hold.take(run)
    else:
        hold.renew(ownership.LEASE_SECONDS)
    try:
        with hold.renewing():
            yield hold
    except FleetError:
        if is_first and hold.run:
            hold.release(report)
        raise
