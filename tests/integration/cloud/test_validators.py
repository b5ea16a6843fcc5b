"""pcluster's own validators judge what the editor writes."""

import json
import subprocess
import sys

import pytest
import yaml

from lab.settings import CHECKOUT
from tests.support.configs import QUEUES, edited, fixture, on_block, queues
from tests.support.samples import samples

pytestmark = pytest.mark.slow
PASSED = "Request would have succeeded, but DryRun flag is set."


def verdicts(configs):
    argv = [sys.executable, CHECKOUT / "tests/support/validate_configs.py"]
    done = subprocess.run(argv, input=json.dumps(configs), capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_every_kind_of_queue_on_every_kind_of_capacity(cloud):
    ids = cloud.ask("ids")
    text, names = fixture(**ids, old_block=cloud.add_block()), [*QUEUES, "new"]
    block, on_demand = cloud.add_block(starts=24, TotalInstanceCount=64), cloud.add_reservation(TotalInstanceCount=64)
    moves = {
        "block": {"reservation_id": block},
        "reserved": {"capacity_type": "ondemand", "reservation_id": on_demand},
        "ondemand": {"capacity_type": "ondemand", "reservation_id": None},
        "spot": {"capacity_type": "spot", "reservation_id": None},
    }
    extras = {"efa": True, "gpu_health_checks": True, "custom_ami": ids["image"], "default_time": "8:00:00"}

    def moved(start, to, **more):
        return edited(start, *(on_block(name, subnet_id=ids["subnet_a"]) | moves[to] | more for name in names))

    configs = {to: moved(text, to).text for to in moves}
    full = configs["block with extras"] = moved(text, "block", **extras).with_strategy("DRAIN").text
    configs |= {f"block to {to}": moved(full, to).text for to in ("reserved", "ondemand", "spot")}
    configs["two blocks in a queue"] = edited(text, on_block("reserved", block, compute_resource="more")).text
    found = verdicts({**configs, "overbooked": moved(text, "block", count=11).text})
    assert "is exceeding the total instances count" in found.pop("overbooked")
    assert found == dict.fromkeys(configs, PASSED)


@pytest.mark.parametrize("folder", samples("pcluster"))
def test_the_queues_of_real_configs(cloud, folder):
    """Their scripts, roles and images exist only in their authors' accounts, so those are left out."""
    ids, block, found = cloud.ask("ids"), cloud.add_block(TotalInstanceCount=64), []
    for sample in sorted(
        set(folder.glob("*.y*ml")) - {folder / "recipes-isolated.yml", folder / "pc-awsbatch-simple.yaml"}
    ):
        text = sample.read_text()
        single = [name for name, queue in queues(text).items() if len(queue["ComputeResources"]) == 1]
        for name in ["new", *single[:1]]:
            queue = queues(edited(text, on_block(name, block, subnet_id=ids["subnet_a"])).text)[name]
            kept = {key: value for key, value in queue.items() if key not in ("CustomActions", "Iam", "Image")}
            kept["Networking"].pop("AdditionalSecurityGroups", None)
            found.append({**kept, "Name": f"q{len(found)}"})
    config = yaml.safe_load(ids["config"])
    config["Scheduling"]["SlurmQueues"] = found
    text = yaml.safe_dump(config)
    released = edited(text, *({"queue": queue["Name"], "capacity_type": "ondemand"} for queue in found)).text
    assert verdicts({"attached": text, "released": released}) == {"attached": PASSED, "released": PASSED}
