"""The module pcluster_fleet and the real pcluster, each asked about a fleet that runs."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path

from lab.bench import costs
from lab.bench.costs import Cost
from lab.cloud.control import CLUSTER
from lab.shell import LabError

MODULE = "ansible_collections.gpufleet.cluster.plugins.modules.pcluster_fleet"


def module(folder: Path) -> Cost:
    arguments = folder / "arguments.json"
    arguments.write_text(json.dumps({"ANSIBLE_MODULE_ARGS": {"cluster_name": CLUSTER, "state": "running"}}))
    # -B, since Ansible ships a module without bytecode.
    python = ["env", f"PYTHONPATH={os.environ['ANSIBLE_COLLECTIONS_PATH']}", sys.executable, "-B"]
    cost, said = costs.of([*python, "-m", MODULE, arguments])
    if '"changed": false' not in said:
        raise LabError(f"pcluster_fleet had something to do: {said}")
    return cost


def pcluster() -> Cost:
    return costs.of(["pcluster", "describe-compute-fleet", "--cluster-name", CLUSTER])[0]
