"""One interleaving: two runs overlap, the first meets its fault, and both are run again."""

from __future__ import annotations

import random
import re
import shutil
import tempfile
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from . import actions
from .faults import Call, Fault, Run
from .hosts import REBOOT_SECONDS
from .interpreter import Playbook
from .requests import REQUESTS
from .slurm import LONGEST_JOB
from .world import Invariant, World

LONGEST_RUN = 6 * 3600


@dataclass(frozen=True)
class Case:
    first: str
    second: str | None
    seed: int
    machines: int = 1
    fault: Fault | None = None
    call: Call | None = None
    # The second run starts only at the fault. Until then, all goes as with this seed and no second run.
    is_late: bool = False


@dataclass(frozen=True)
class Stage:
    """What all trials share."""

    collection: Path
    scratch: str


class Claims:
    """What a run may claim: what has been true while it ran, unless it has undone that itself."""

    def __init__(self, world, run, request):
        self.world, self.run, self.request, self.kept, self._true = world, run, request, set(), set()

    def watch(self, actor):
        true = {subject for subject in self.request.subjects if self.request.is_done(self.world, subject)}
        if actor is self.run:
            self.kept -= self._true - true
        self.kept, self._true = self.kept | true, true

    def unkept(self):
        self.watch(self.run)
        return [subject for subject in self.request.subjects if subject not in self.kept]


class Trial:
    def __init__(self, stage, case):
        self.stage, self.case, self.random = stage, case, random.Random(f"{case.seed} overlap")
        self.first = None
        is_stopped = self._is_wanted_by("start")
        folder = tempfile.mkdtemp(dir=stage.scratch)
        self.world = World(folder, random.Random(case.seed), "STOPPED" if is_stopped else "RUNNING")
        for node in self.world.slurm.nodes.values():
            if case.first != "replace" and self.world.random.random() < 0.5:
                self.world.slurm.start_job(node)
            if self._is_wanted_by("resume"):
                node.reason, node.drained_at = "gpufleet: new fan", self.world.now

    def _is_wanted_by(self, name):
        """Whether the world begins so that this request has work."""
        return self.case.first == name or (
            self.case.second == name and not self.case.is_late and self.random.random() < 0.5
        )

    def _play(self, run, request, delay):
        world, collection = self.world, self.stage.collection
        world.scheduler.sleep(delay)
        world.log(f"{run.name} starts on {run.process.machine.name}")
        playbook = Playbook(
            collection / "roles", request.groups, request.variables, partial(actions.perform, collection)
        )
        claims = Claims(world, run, request)
        world.watchers.append(claims.watch)
        try:
            code = playbook.run(collection / f"playbooks/{request.playbook}.yml")
        finally:
            world.watchers.remove(claims.watch)
        run.say(" ".join([f"Exit code {code}.", *playbook.errors]))
        unkept = claims.unkept()
        if code == 0 and (untold := [subject for subject in unkept if not request.has_excused(run, subject)]):
            world.violate(Invariant.HONESTY, f"{run.name} exits 0, and has not done its work on {untold[0]}.")
        return code == 0 and not unkept

    def _start(self, run, request, machine, delay=0):
        if not run.process:
            admin = self.world.admins[machine % self.case.machines]
            run.process = self.world.scheduler.spawn(admin, run, lambda: self._play(run, REQUESTS[request], delay))

    def _await(self, run):
        """Whether it has done all of its work."""
        if not self.world.scheduler.join(run.process, LONGEST_RUN):
            self.world.violate(Invariant.RERUN, f"{run.name} does not end.")
        return bool(run.process.result)

    def _overlap(self):
        """The second run starts before the first, at one of its calls before the fault, or soon after the fault."""
        case, world = self.case, self.world
        first = self.first = Run(world, f"{case.first} (first)", case.fault, case.call)
        if not case.second:
            self._start(first, case.first, 0)
            return [] if self._await(first) else [case.first]
        second = Run(world, f"{case.second} (second)")
        delay = self.random.choice([0, 0, 5, 20, 60]) * self.random.random()
        chances = [0] if case.is_late else [0, 0, 0, 0.02, 0.1] if case.fault else [0.01, 0.03, 0.1]
        chance = self.random.choice(chances)

        def start_second(call=case.call):
            if call == case.call or self.random.random() < chance:
                self._start(second, case.second, 1, delay)

        first.on_call = start_second
        if chance and self.random.random() < 0.2:
            self._start(second, case.second, 1)
            world.scheduler.sleep(delay)
        self._start(first, case.first, 0)
        self._await(first)
        start_second()
        return [name for name, run in ((case.first, first), (case.second, second)) if not self._await(run)]

    def _rerun(self, name):
        """Its last words, if it has not finished."""
        run = Run(self.world, f"{name} (rerun)")
        self._start(run, name, self.random.randrange(2))
        return "" if self._await(run) else run.said[-1]

    def _follow_advice(self, said, orphans):
        """Whether a refused rerun has named something that must come first, which has now been done."""
        world = self.world
        if claim := re.search(r"a person must settle it.*--name (\S+)", said):
            del world.account.parameters.all[claim[1]]
            return True
        if "run the playbook upgrade_driver again" in said or "Let upgrade_driver finish" in said:
            return not self._rerun("upgrade")
        if "is used up by nodes that others took out" in said:
            # That ends only the drains of drain_nodes.
            return not self._rerun("resume")
        if "Failed to connect" in said:
            # A rerun has no fault, so the host is rebooting.
            world.scheduler.sleep(REBOOT_SECONDS)
            return True
        self._outwait(orphans)
        return bool(orphans) and "Run again once that has ended" in said

    def _orphans(self):
        """What the runs so far have left running."""
        return [process for process in self.world.scheduler.living.values() if process.alive]

    def _outwait(self, processes):
        for process in processes:
            self.world.scheduler.join(process, LONGEST_RUN)

    def _left_behind(self):
        world, cluster = self.world, self.world.cluster
        for node in world.slurm.nodes.values():
            if node.reason and not node.reason.startswith("gpufleet: "):
                yield f"{node.name} stays drained: {node.reason}"
        yield from (f"{name} stays closed" for name, state in cluster.slurm.partitions.items() if state == "DOWN")
        yield from (f"{name} stays" for name in cluster.slurm.reservations if not name.startswith("gpufleet-end-"))
        if cluster.strategy:
            yield f"the cluster keeps QueueUpdateStrategy: {cluster.strategy}"

    def _finish(self, unfinished):
        world = self.world
        world.slurm.demand = 0
        if "replace" in unfinished and any(node.job for node in world.slurm.nodes.values()):
            # `site` replaces no driver under a job.
            world.scheduler.sleep(LONGEST_JOB + 1)
        if not unfinished and any("stays drained until a run" in line for line in self.first.said):
            unfinished = [self.case.first]
        for name in dict.fromkeys(unfinished):
            orphans = self._orphans()
            if (said := self._rerun(name)) and self._follow_advice(said, orphans):
                said = self._rerun(name)
            if said:
                world.violate(Invariant.RERUN, f"The rerun of {name} does not finish. {said}")
        self._outwait(self._orphans())
        world.scheduler.sleep(world.work_seconds)
        for thing in self._left_behind():
            world.violate(Invariant.RERUN, f"After the reruns {thing}.")

    def _count_payments(self):
        account = self.world.account
        paid = Counter(f"The block {block.tags.get('Name')}" for block in account.reservations.all.values())
        paid["The extension"] = len(account.blocks.extensions)
        for thing in (thing for thing in paid if paid[thing] > 1):
            self.world.violate(Invariant.MONEY, f"{thing} was paid for {paid[thing]} times.")

    def carry_out(self):
        try:
            self._finish(self._overlap())
            self._count_payments()
        finally:
            broken = dict(self.world.broken)
            self.world.scheduler.close()
            self.world.broken = broken
            shutil.rmtree(self.world.folder)
        return self
