"""Made-up fleets, for the audit's reports. `python -m tests.support.fleets HOSTS FOLDER` writes them to look at."""

import random
import sys
from dataclasses import replace

from ansible_collections.gpufleet.cluster.plugins.module_utils._audit import delivery, problems
from ansible_collections.gpufleet.cluster.plugins.module_utils._audit.fleet import Fleet
from ansible_collections.gpufleet.cluster.plugins.module_utils._audit.problems import Minimums
from ansible_collections.gpufleet.cluster.plugins.module_utils._audit.row import Problem, Row
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.health import kernel_log, xids
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.health.findings import Health
from tests.support.gpu_host import journal, xid

WHEN = "2027-01-31T06:00:00Z"
KINDS = [
    ("train", "NVIDIA H100 80GB HBM3", 8, "slurm", "allocated"),
    ("train", "NVIDIA H100 80GB HBM3", 8, "slurm", "mixed"),
    ("dev", "NVIDIA A100-SXM4-80GB", 4, "slurm", "idle"),
    ("infer", "NVIDIA L40S", 1, "ecs", "registered"),
]
DRIVERS = {"580.95.05": "13.0", "595.71.05": "13.2", "580.65.06": "13.0", "535.261.03": "12.2"}


def healthy_row(name, model="Tesla T4", count=1, driver="580.95.05", **fields):
    usual = {
        "healthy": True,
        "gpus": [{"name": model, "uuid": None, "pci_address": None, "pci_id": "10de:1eb8", "memory_mib": 1}] * count,
        **dict.fromkeys(["driver", "driver_installed", "driver_pin"], driver),
        "kernel_module": "open",
        "cuda": DRIVERS.get(driver),
        "system": "Ubuntu 24.04.3 LTS",
        "kernel": "6.8.0-79-generic",
        "toolkit": "1.20.2",
        "default_runtime": "nvidia",
    }
    return Row(name, **{**usual, **fields})


def fleet(*rows):
    return Fleet.of(rows, WHEN)


def _made_up(number, chance):
    prefix, model, count, scheduler, state = chance.choice(KINDS)
    name, driver = f"{prefix}-{number:04}", chance.choices(list(DRIVERS), [70, 24, 5, 1])[0]
    if number % 331 == 2:
        said = f"Failed to connect to the host via ssh: ssh: connect to host {name} port 22: Connection timed out"
        return Row.of({"name": name, "unreachable": True, "msg": said})
    row = healthy_row(name, model, count, driver, scheduler=scheduler, scheduler_state=state)
    row = replace(row, kernel=f"6.8.0-{chance.choices([79, 71, 64], [8, 3, 1])[0]}-generic")
    found, logged = [], [xid(79)] * (number % 997 == 1) + [xid(94)] * (number % 211 == 7)
    if number % 53 == 9:
        row = replace(row, toolkit="1.19.1")
        said = "nvidia_container_toolkit would install nvidia-container-toolkit=1.20.2-1."
        found.append(Problem("drift", "nvidia_container_toolkit", said, problems.RUN_SITE))
    if number % 89 == 11:
        row = replace(row, pending_reboot="kernel 6.8.0-83-generic is installed")
    health = Health(tuple(xids.findings(kernel_log.parse(journal(*logged)).events)), ())
    found += [*problems.of_health(health), *Minimums.of("580.95.05", "").problems(row), *problems.of_state(row)]
    return replace(row, problems=found, healthy=health.healthy)


def made_up(hosts):
    chance = random.Random(1)
    return fleet(*(_made_up(number, chance) for number in range(1, hosts + 1)))


if __name__ == "__main__":
    folder = delivery.destinations({"output_dir": sys.argv[2], "upload_to": ""})
    print(*delivery.deliver(made_up(int(sys.argv[1])), folder)[0], sep="\n")
