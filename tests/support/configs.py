"""Cluster configs to edit."""

import re

import yaml

from ansible_collections.gpufleet.cluster.plugins.module_utils._pcluster import queue_edit
from ansible_collections.gpufleet.cluster.plugins.module_utils._pcluster.config import Config
from lab.settings import CHECKOUT

NAMES = {"image": "ami-1", "subnet_a": "subnet-a", "subnet_b": "subnet-b", "old_block": "cr-01"}
QUEUES = ["plain", "twin", "grouped", "flexible", "reserved"]


def fixture(**names):
    text = (CHECKOUT / "tests/fixtures/cluster.yaml").read_text()
    return re.sub("IMAGE|SUBNET_.|OLD_BLOCK", lambda word: {**NAMES, **names}[word[0].lower()], text)


def edited(text, *edits):
    config = Config(text, "cluster.yaml")
    for edit in edits:
        queue_edit.apply(config, queue_edit.QueueEdit(**edit))
    return config


def queues(text):
    """As pcluster's own YAML library reads them."""
    return {queue["Name"]: queue for queue in yaml.safe_load(text)["Scheduling"]["SlurmQueues"]}


def on_block(queue, block="cr-02", **more):
    return {
        "queue": queue,
        "capacity_type": "Capacity_Block",
        "reservation_id": block,
        "instance_type": "p5.48xlarge",
        "count": 2,
        **more,
    }
