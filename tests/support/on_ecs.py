"""The lab's two ECS nodes."""

import contextlib
import json

from lab.settings import CHECKOUT
from tests.support import on_lab

INVENTORY = ("-i", CHECKOUT / "molecule/ecs/inventory/hosts.yml")
bare, image = on_lab.Node("ecs1"), on_lab.Node("image1")


def site(limit="ecs_nodes", *options, ok=True, **variables):
    return on_lab.site(
        limit, *INVENTORY, *options, ok=ok, **{f"ecs_agent_{key}": value for key, value in variables.items()}
    )


def role(node, *options, **variables):
    return on_lab.role("ecs_agent", node.name, *INVENTORY, *options, **variables)


def config(node, *options, **arguments):
    return on_lab.module("ecs_agent_config", node.name, *INVENTORY, *options, **arguments)


def answers(node):
    return node.host.run("busybox wget -qO- 127.0.0.1:51678/v1/metadata").succeeded


def registration(node):
    """As ECS would know it."""
    on_lab.eventually(lambda: answers(node))
    return json.loads(node.text("/var/lib/ecs/data/lab-registration.json"))


def default_runtime(node):
    return node.sh("docker info --format '{{.DefaultRuntime}}'")


def restart(node, unit):
    node.sh(f"systemctl reset-failed; systemctl restart {unit}")


@contextlib.contextmanager
def running_task(node):
    """A task that must still run at the end."""
    node.sh("""docker image inspect busybox >/dev/null 2>&1 || tar -C /usr -c bin/busybox | docker import - busybox
        docker run --detach --name task --network none --runtime nvidia --env NVIDIA_VISIBLE_DEVICES=all \\
          --label com.amazonaws.ecs.task-arn=arn:aws:ecs:us-east-1:1:task/dev/f00d busybox busybox sleep 3600""")
    with node.undoing("docker rm --force task"):
        yield
        assert node.sh("docker inspect --format '{{.State.Running}}' task") == "true"
