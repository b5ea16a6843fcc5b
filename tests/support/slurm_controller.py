"""A real slurmctld on loopback. It has no slurmd, so a job is an allocation that runs nothing."""

import contextlib
import getpass
import os
import re
import socket
import subprocess

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.commands import wait_for
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.host import Host
from lab import slurm_programs

CONFIG = """ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={port}
SlurmdPort={closed_port}
SlurmUser={user}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
PluginDir={plugins}
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/pid
MailProg=/bin/true
AuthType=auth/none
CredType=cred/none
MpiDefault=none
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SlurmdTimeout=0
GresTypes=gpu
NodeName=g[1-6] NodeAddr={addresses} Gres=gpu:1 State=IDLE
NodeName=later NodeAddr=127.0.0.1 State=FUTURE
PartitionName=a Nodes=g[1-6] Default=YES
PartitionName=b Nodes=g[5-6]
"""


def programs(suite="bookworm"):
    if problem := slurm_programs.problem():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(problem)
    return slurm_programs.unpacked(suite)


def host_with(programs, root, config_folder):
    """A made-up host whose Slurm commands are the real ones, and read the slurm.conf in that folder."""
    host = Host(root, {"PATH": f"{root}/bin:/usr/bin:/bin", "SLURM_CONF": str(config_folder / "slurm.conf")})
    for name in ("scontrol", "squeue", "srun", "slurmd"):
        host.replace(f"/bin/{name}", f'#!/bin/sh\nexec {" ".join(programs.argv(name))} "$@"\n'.encode(), 0o755)
    return host


class Controller:
    def __init__(self, programs, folder):
        self.programs, self.folder = programs, folder
        self.environment = {"SLURM_CONF": str(folder / "slurm.conf")}

    def start(self):
        """Returns whether it answers."""
        with (self.folder / "log").open("a") as log:
            self.daemon = subprocess.Popen([*self.programs.argv("slurmctld"), "-D"], env=self.environment, stderr=log)
        wait_for(lambda: self.is_running and "is UP" not in self.run("scontrol", "ping").stdout, 30, 0.1)
        return self.is_running

    def stop(self):
        """It saves its state."""
        self.daemon.terminate()
        self.daemon.wait(30)

    @property
    def is_running(self):
        return self.daemon.poll() is None

    def run(self, program, *arguments, env=None):
        argv, env = [*self.programs.argv(program), *arguments], {**(env or {}), **self.environment}
        return subprocess.run(argv, env=env, capture_output=True, text=True, timeout=60, check=False)

    def do(self, command):
        done = self.run(*command.split())
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    def allocate(self, node, partition="a"):
        return re.search(r"allocation (\d+)", self.do(f"salloc --no-shell -I -p {partition} -w {node}"))[1]


@contextlib.contextmanager
def running(programs, folder, more_lines=""):
    controller = Controller(programs, folder)
    # slurmctld's calls to the nodes go to a port that is ours and takes no connection.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with socket.create_server(("127.0.0.1", 0)) as free:
            ports = {"port": free.getsockname()[1], "closed_port": closed.getsockname()[1]}
        places = {"plugins": programs.plugins, "folder": folder, "addresses": ",".join(["127.0.0.1"] * 6)}
        (folder / "slurm.conf").write_text(CONFIG.format(user=getpass.getuser(), **ports, **places) + more_lines)
        try:
            assert controller.start(), (folder / "log").read_text()
            yield controller
        finally:
            controller.daemon.kill()
            controller.daemon.wait()
