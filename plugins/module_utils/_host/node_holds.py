"""The holds on this host: which run may change it, and which waits for its drain."""

from __future__ import annotations

import contextlib
import os
import socket
import time
from collections.abc import Iterator
from dataclasses import asdict
from enum import Enum
from pathlib import Path

from . import locks, orphans, ownership, package_locks, record, stored, systemd
from .errors import FleetError
from .ownership import LEASE_SECONDS, Hold, Run

FORMAT = 1
WAY_OUT = "Remove the file once no playbook works on this host."
SITE_STEP = "site"


class Subject(Enum):
    NODE = "node"
    # Only while drain_nodes waits. Once the node is empty, its drain is the user's.
    DRAIN = "drain"

    @property
    def path(self) -> Path:
        # Not in /run, since a run keeps its hold through a reboot.
        return record.PATH.with_name(f"{self.value}-hold.json")

    @property
    def title(self) -> str:
        host = socket.gethostname()
        return host if self is Subject.NODE else f"The drain of {host}"


def find(subject: Subject = Subject.NODE) -> Hold | None:
    values = stored.load(subject.path, FORMAT, {}, WAY_OUT)
    try:
        return Hold.of(values) if values else None
    except (ValueError, KeyError, TypeError) as error:
        raise stored.Damaged(subject.path, f"its hold cannot be read ({error!r})", WAY_OUT) from error


def _trace(lock: str) -> Path:
    return locks.FOLDER / f"{lock}.command"


def _under(lock: str, title: str) -> str:
    """The step that has this lock, or the command that it left behind."""
    if not (locks.FOLDER / f"{lock}.lock").exists():
        return ""
    with locks.holding(lock, shared=True) as is_free:
        return orphans.running(_trace(lock)) or ("" if is_free else title)


def site_work() -> str:
    return _under(SITE_STEP, "a step of `site`")


def own_work() -> str:
    """What a step of ours is doing here now, even if its run has died."""
    return site_work() or _under(locks.UPGRADE, "a driver upgrade")


def _work(subject: Subject, found: Hold | None) -> str:
    if subject is Subject.DRAIN:
        return ""
    if (work := own_work()) or not (found or record.load().held_node):
        return work
    # 1.2.0 left no trace of its commands, and a reboot has none.
    return package_locks.holder() or ("a reboot" if systemd.shutting_down() else "")


@contextlib.contextmanager
def _alone() -> Iterator[None]:
    with locks.holding("holds", 90) as had:
        if not had:
            raise FleetError("Another run has been reading this host's holds for 90 seconds.")
        yield


def check(run: Run, subject: Subject = Subject.NODE, lease: float = LEASE_SECONDS) -> Hold:
    """Raises Held unless this run could take the hold. Returns it as it would be stored."""
    found = find(subject)
    work = "" if found and found.run.id == run.id else _work(subject, found)
    return ownership.take(subject.title, found, run, time.time(), work, lease)


def take(run: Run, subject: Subject = Subject.NODE, lease: float = LEASE_SECONDS) -> None:
    with _alone():
        stored.save(subject.path, FORMAT, asdict(check(run, subject, lease)))


def renew(run: Run, subject: Subject = Subject.NODE, lease: float = LEASE_SECONDS) -> None:
    with _alone():
        hold = ownership.renew(subject.title, find(subject), run, time.time(), lease)
        stored.save(subject.path, FORMAT, asdict(hold))


def release(run: Run, subject: Subject = Subject.NODE) -> None:
    with _alone():
        if (found := find(subject)) and found.run.id == run.id:
            os.unlink(subject.path)


def _extend(run: Run) -> None:
    """The run has a whole lease in which to come back. The end of a step is no sign that it lives."""
    with _alone():
        if (found := find()) and found.run.id == run.id:
            until = max(found.until, time.time() + LEASE_SECONDS)
            stored.save(Subject.NODE.path, FORMAT, {**asdict(found), "until": until})


@contextlib.contextmanager
def site_step(run: Run) -> Iterator[None]:
    """Starts only while the run holds the host, and keeps any other from taking it over until the step has ended."""
    # Before the lock too, which a successor's step may have.
    renew(run)
    with locks.holding(SITE_STEP, 10) as had:
        if not had:
            raise FleetError("An earlier step still runs on this host. Run again once it has ended.")
        renew(run)
        try:
            with orphans.awaited(_trace(SITE_STEP)):
                yield
        finally:
            # On a full disk, the step's own error says more.
            with contextlib.suppress(FleetError):
                _extend(run)
