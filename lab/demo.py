"""`make demo`: from bare hosts to a GPU job."""

from __future__ import annotations

import os
import subprocess
import tempfile
from pathlib import Path

from lab import cluster, package, tools
from lab.settings import INVENTORY
from lab.shell import step

INTRODUCTION = """
This starts a Slurm controller and two bare GPU nodes in Docker: gpu1 with two T4s, gpu2 with a V100.
  Real:      Debian, systemd, SSH, apt, DKMS, Docker on the nodes, munge and Slurm.
  Simulated: the GPUs, nvidia-smi, and NVIDIA's packages (tiny stand-ins with the real names and versions).
"""

FAREWELL = """
The lab is still up. To look around:
  docker exec -it gpufleet-lab-controller sinfo -N -O NodeList,Gres,StateLong
  docker exec -it gpufleet-lab-gpu1 bash
  make shell      then: ansible-playbook gpufleet.cluster.site -i inventories/lab --check --diff
To remove it:
  make clean
"""

JOB = 'echo "$(hostname): CUDA_VISIBLE_DEVICES=$CUDA_VISIBLE_DEVICES"; nvidia-smi -L'
SITE = ["ansible-playbook", "gpufleet.cluster.site", "-i", str(INVENTORY)]


def main() -> None:
    print(INTRODUCTION)
    with tempfile.TemporaryDirectory() as collections:
        with step("Building and installing the collection"):
            package.install(Path(collections))
        os.environ["ANSIBLE_COLLECTIONS_PATH"] = collections
        os.environ.pop("PYTHONPATH")
        if tools.docker_problem():
            with step("Checking the playbook's syntax"):
                subprocess.run([*SITE, "--syntax-check"], check=True, timeout=300)
            tools.leave_out("the lab, the two runs of site and the GPU job")
            return
        cluster.up("default")
        with step("ansible-playbook gpufleet.cluster.site -i inventories/lab"):
            subprocess.run(SITE, check=True, timeout=1800)
        with step("srun --nodes=2 --gres=gpu:1"):
            print(
                cluster.execute(
                    "controller", f"cd /; runuser -u admin -- srun --immediate=60 -N2 --gres=gpu:1 sh -c '{JOB}'"
                )
            )
        with step("The same playbook again, which should show changed=0"):
            subprocess.run(SITE, check=True, timeout=600)
    print(FAREWELL)
