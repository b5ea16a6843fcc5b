"""Playbooks on a fleet of any size, whose hosts are further names for the lab's two Slurm nodes."""

from __future__ import annotations

import json
import operator
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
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


def count_module_runs(verbose_log: str, host: str) -> int:
    """With pipelining, each is one ssh command that starts Python."""
    return len(re.findall(rf"(?m)^<{re.escape(host)}> SSH: EXEC .*python", verbose_log))


@dataclass(frozen=True)
class Fleet:
    folder: Path

    def converge(self) -> None:
        cluster.up("default")
        with step("Converging the nodes"):
            said = run("ansible-playbook", SITE, "-i", INVENTORY, "--limit", ",".join(NODES), "-vvv")
        (self.folder / "first-run.log").write_text(said)

    def module_runs(self) -> int:
        """On the first node, when it was converged."""
        return count_module_runs((self.folder / "first-run.log").read_text(), NODES[0])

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

    def further_host(self, playbook: str | Path) -> Cost:
        """What each host after the first adds, in a fleet of 50."""
        many, one = (astuple(self.play(playbook, hosts)) for hosts in (50, 1))
        return Cost(*map(operator.sub, many, one)).per(49)

    def audited(self) -> list[dict[str, Any]]:
        """The hosts of the last audit."""
        rows = json.loads((self.folder / "audit.json").read_text())["hosts"]
        return [{key: value for key, value in row.items() if key != "status"} for row in rows]

    def report(self, rows: list[dict[str, Any]], hosts: int) -> Cost:
        answers = [{"__gpu_audit_answer": {"row": rows[number % len(rows)]}} for number in range(hosts)]
        return self._play(REPORT, answers)
