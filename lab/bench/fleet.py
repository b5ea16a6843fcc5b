"""Playbooks on a fleet of any size, whose hosts are further names for the lab's two Slurm nodes."""

from __future__ import annotations

import json
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lab import cluster
from lab.bench import costs
from lab.bench.costs import Cost
from lab.settings import INVENTORY, ssh_control_folder
from lab.shell import LabError, run, step

NODES = ("gpu1", "gpu2")
PING, REPORT = (Path(__file__).with_name(name) for name in ("ping.yml", "report.yml"))
SITE, AUDIT = "gpufleet.cluster.site", "gpufleet.cluster.audit_fleet"


@dataclass(frozen=True)
class Fleet:
    folder: Path

    def converge(self) -> None:
        cluster.up("default")
        with step("Converging the nodes"):
            run("ansible-playbook", SITE, "-i", INVENTORY, "--limit", ",".join(NODES))

    def _play(self, playbook: str | Path, hosts: Sequence[Mapping[str, Any]]) -> Cost:
        inventory = self.folder / "hosts.json"
        named = {f"bench{number:04}": host for number, host in enumerate(hosts)}
        inventory.write_text(json.dumps({"slurm_nodes": {"children": {"bench": {"hosts": named}}}}))
        with tempfile.TemporaryDirectory(dir=ssh_control_folder()) as connections:
            options = {
                "gpufleet_hosts": "bench",
                "gpu_audit_output_dir": str(self.folder),
                # Every run logs in anew, as a scheduled one does.
                "ansible_control_path_dir": connections,
                "ansible_ssh_args": "-C -o ControlMaster=auto -o ControlPersist=3s",
            }
            command = ["ansible-playbook", playbook, "-i", INVENTORY, "-i", inventory, "-e", json.dumps(options)]
            cost, said = costs.of(command)
        if re.search(r"(changed|rescued|ignored)=[1-9]", said):
            raise LabError(f"{playbook} changed a host or got no answer, so its time means nothing:\n{said[-3000:]}")
        return cost

    def play(self, playbook: str | Path, hosts: int) -> Cost:
        # The lab's proxy ignores the port, but ssh shares no connection between two ports.
        names = [{"ansible_host": NODES[number % len(NODES)], "ansible_port": 1000 + number} for number in range(hosts)]
        return self._play(playbook, names)

    def audited(self) -> list[dict[str, Any]]:
        """The hosts of the last audit."""
        rows = json.loads((self.folder / "audit.json").read_text())["hosts"]
        return [{key: value for key, value in row.items() if key != "status"} for row in rows]

    def report(self, rows: list[dict[str, Any]], hosts: int) -> Cost:
        answers = [{"__gpu_audit_answer": {"row": rows[number % len(rows)]}} for number in range(hosts)]
        return self._play(REPORT, answers)
