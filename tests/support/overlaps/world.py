"""All that two runs share: two machines to start them on, a Slurm cluster of two GPU hosts, and a ParallelCluster."""

from __future__ import annotations

from enum import Enum

from .aws import Account
from .hosts import GpuHost, SlurmHost
from .machines import Machine
from .parallelcluster import ParallelCluster
from .scheduler import START, Scheduler
from .slurm import Node, Slurm

GPU_HOSTS = ("gpu1", "gpu2")


class Invariant(Enum):
    JOBS = "no job runs on a node that is being changed or will be terminated"
    MONEY = "nothing is paid twice"
    HONESTY = "a run that exits 0 did what it says"
    RERUN = "a rerun finishes"


class World:
    def __init__(self, folder, random, fleet_status):
        self.folder, self.random, self.lines, self.broken = folder, random, [], {}
        self.scheduler, self.watchers = Scheduler(self._step), []
        # Of apt and of CloudFormation. The longer one outlasts a hold's lease.
        self.work_seconds = 700 if random.random() < 0.1 else 20
        self.slurm = Slurm(self, "lab", lambda name: self.machines[name].danger(), random.choice([0, 0, 0.003]))
        self.slurm.nodes, self.slurm.partitions = {name: Node(name, "gpu") for name in GPU_HOSTS}, {"gpu": "UP"}
        self.account = Account()
        self.cluster = ParallelCluster(self, fleet_status)
        self.admins = [Machine(self, "admin1"), Machine(self, "admin2")]
        for admin in self.admins:
            admin.programs.update(pcluster=self.cluster.pcluster, node=None)
        hosts = [SlurmHost(self, "controller", self.slurm), SlurmHost(self, "head", self.cluster.slurm)]
        self.machines = {host.name: host for host in (*hosts, *(GpuHost(self, name, self.slurm) for name in GPU_HOSTS))}

    @property
    def now(self):
        return self.scheduler.now

    def _step(self, actor):
        self.slurm.step()
        self.cluster.slurm.step()
        for watcher in self.watchers:
            watcher(actor)

    def log(self, line):
        self.lines.append((self.now - START, line))

    def violate(self, invariant, how):
        if invariant not in self.broken:
            self.broken[invariant] = how
            self.log(f"BROKEN: {how}")

    def lose_job(self, how):
        self.violate(Invariant.JOBS, how)
