"""The head node's real Slurm, in the lab's controller container. Each static node is one more slurmd there."""

from __future__ import annotations

import shlex
from collections.abc import Mapping
from typing import Any

from lab import cluster

PREPARE = """
DEBIAN_FRONTEND=noninteractive apt-get -y --no-install-recommends install slurmd tzdata
systemctl disable --now slurmd
install -D /bin/true /opt/parallelcluster/scripts/slurm/slurm_resume
sed -i -E '/^(PartitionName|MaxNodeCount|Slurmd(SpoolDir|PidFile|LogFile))=/d' /etc/slurm/slurm.conf
cat >> /etc/slurm/slurm.conf <<END
SlurmdSpoolDir=/var/lib/slurm/%n
SlurmdPidFile=/run/slurmd-%n.pid
SlurmdLogFile=/var/log/slurm/%n.log
SlurmdParameters=config_overrides
DebugFlags=NO_CONF_HASH
ReconfigFlags=KeepPartState
ReturnToService=2
ResumeProgram=/opt/parallelcluster/scripts/slurm/slurm_resume
SchedulerParameters=batch_sched_delay=0,sched_interval=1,bf_interval=2
include /etc/slurm/queues.conf
END
# Nothing may depend on the head node's keeping UTC.
ln -sf /usr/share/zoneinfo/America/Denver /etc/localtime
"""


def _run(commands: str) -> str:
    return cluster.execute("controller", commands)


class Slurm:
    def __init__(self) -> None:
        self._ports: dict[str, int] = {}
        self._held: Mapping[str, list[str]] = {}
        self._written = ""
        _run(PREPARE)

    def _states(self) -> dict[str, str]:
        listed = _run("sinfo --all --noheader --format='%R %a'").split() if self._written else []
        return {name: state.upper() for name, state in zip(listed[::2], listed[1::2])}

    def inactive_partitions(self) -> list[str]:
        return [name for name, state in self._states().items() if state == "INACTIVE"]

    def set_partitions(self, state: str) -> None:
        _run("\n".join(f"scontrol update PartitionName={name} State={state}" for name in self._states()))

    def configure(self, config: Any) -> None:
        if self._written == repr(config["Scheduling"]["SlurmQueues"]):
            return
        # ParallelCluster's newer Slurm keeps partitions' states over a restart, and 22.05 does not.
        states, lines = self._states(), []
        for queue in config["Scheduling"]["SlurmQueues"]:
            names = []
            for resource in queue["ComputeResources"]:
                static = resource.get("MinCount", 0)
                for kind, count in (("st", static), ("dy", resource.get("MaxCount", 10) - static)):
                    names += [f"{queue['Name']}-{kind}-{resource['Name']}-{number + 1}" for number in range(count)]
            for name in names:
                port = self._ports.setdefault(name, 17000 + len(self._ports))
                lines.append(
                    f"NodeName={name} NodeHostname=controller NodeAddr=127.0.0.1 Port={port} CPUs=4 RealMemory=1000"
                )
            custom = " ".join(f"{key}={value}" for key, value in queue.get("CustomSlurmSettings", {}).items())
            lines.append(
                f"PartitionName={queue['Name']} Nodes={','.join(names)} State={states.get(queue['Name'], 'UP')} "
                f"{custom}"
            )
        _run(f"""printf '%s\\n' {shlex.join(lines)} > /etc/slurm/queues.conf
            systemctl reset-failed; systemctl restart slurmctld
            timeout 60 sh -c 'until scontrol ping; do sleep 0.2; done'""")
        self._written = repr(config["Scheduling"]["SlurmQueues"])

    def hold(self, waiting: Mapping[str, list[str]]) -> None:
        """As ParallelCluster does with the nodes of a block that is not active."""
        for block in (block for block in self._held if self._held[block] != waiting.get(block)):
            _run(f"scontrol delete ReservationName=pcluster-{block} || true")
        for block in (block for block in waiting if self._held.get(block) != waiting[block]):
            nodes = ",".join(waiting[block])
            _run(
                f"scontrol create reservation ReservationName=pcluster-{block} Nodes={nodes} StartTime=now "
                "Duration=infinite Users=slurm Flags=maint"
            )
        self._held = waiting

    def launch(self, name: str) -> None:
        _run(f"""rm -rf /var/lib/slurm/{name}; mkdir /var/lib/slurm/{name}
            systemd-run --collect --unit=node-{name} --property=KillSignal=SIGKILL slurmd -D -N {name}""")

    def terminate(self, name: str) -> None:
        """Its jobs die with it."""
        _run(f"systemctl stop node-{name}; scontrol update NodeName={name} State=DOWN Reason=terminated")
