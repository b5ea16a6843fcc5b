"""A made-up GPU host on which the health check runs, with all that it stores in a folder."""

import time
from dataclasses import replace

from ansible_collections.gpufleet.cluster.plugins.module_utils._health_agent import watch
from ansible_collections.gpufleet.cluster.plugins.module_utils._health_agent.config import Config
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.client import slurm_cli
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.client.nodes import Node
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.node import site_drain
from tests.support.gpu_host import NOW, GpuHost

MISMATCH = "echo 'Failed to initialize NVML: Driver/library version mismatch'; exit 18"
ECC = {"ecc_errors/volatile/dram_uncorrectable": 1}


class WatchedHost(GpuHost):
    """In place of Slurm's controller there is `node`, which None takes out of Slurm."""

    def __init__(self, root, monkeypatch):
        super().__init__(root)
        self.gpus({}, {})
        self.node, self.slurm_conf, self.questions, self.logged, self.aws = Node("gpu1"), {}, 0, [], {}
        self.host.name = "gpu1"
        monkeypatch.setattr(site_drain, "this_node", self._this_node)
        monkeypatch.setattr(slurm_cli, "config", lambda _host: self.slurm_conf)
        monkeypatch.setattr(slurm_cli, "update", lambda _host, _names, _state, reason: self.drain(reason))

    def _this_node(self, _host):
        self.questions += 1
        return self.node

    def drain(self, reason):
        self.node = replace(self.node, flags=("DRAIN",), reason=reason)

    def resume(self):
        self.node = Node("gpu1")

    def log_now(self, *messages):
        self.logged += [(NOW - time.time(), message) for message in messages]
        self.log(*self.logged)

    def up_for(self, seconds):
        self.write("proc/uptime", f"{seconds} 1")

    def check(self, action="auto", **checks):
        return " ".join(watch.check(self.host, Config.of(action, checks, self.aws)))
