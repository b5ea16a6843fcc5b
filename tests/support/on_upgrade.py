"""Drives the module node_operation on one node, as the role does."""

import contextlib
import os
import subprocess
from dataclasses import asdict, replace

import yaml

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.ownership import Run
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.processes import Process
from lab import cluster, keys
from lab.settings import CHECKOUT
from tests.support import on_lab

HOSTS = ("-i", CHECKOUT / "molecule/upgrade_node/inventory/hosts.yml")
RECORD, STORE = "/var/lib/gpufleet/maintenance.json", "/var/cache/gpufleet/upgrade"
FIRST, OLD, NEW = "550.107.02", "580.65.06", "580.95.05"
# No process was born then, so `site` takes over a hold that a killed change has left.
OWNER = Run("test", "upgrade_driver, run by a test", replace(Process.of(os.getpid()), birth="0"))


def _request(role, but, **values):
    defaults = yaml.safe_load((CHECKOUT / "roles" / role / "defaults/main.yml").read_text())
    request = {name.removeprefix(f"{role}_"): value for name, value in defaults.items() if name != f"{role}_{but}"}
    return {**request, "repo_fingerprint": keys.FINGERPRINT.read_text().strip(), **values}


class Host(on_lab.Node):
    engine = "none"

    def act(self, action, version=None, *options, toolkit="", driver=(), run="", ok=True, **arguments):
        arguments = {"validate_command": "", "validate_timeout": 600, "allow_image": False, **arguments}
        if version:
            arguments["nvidia_driver"] = _request(
                "nvidia_driver", "gpus", version=version, repo_url="http://repo/cuda", **dict(driver)
            )
            arguments["nvidia_container_toolkit"] = _request(
                "nvidia_container_toolkit",
                "allow_restart",
                version=toolkit,
                engine=self.engine,
                repo_url="http://repo/libnvidia-container",
            )
        call = {"purpose": "upgrade", "options": arguments, "run": run, "owner": asdict(OWNER)}
        actions = {"plan": ["plan"], "run": ["take_hold", "run", "release_hold", "status"]}.get(
            action, [action, "status"]
        )
        result = on_lab.module("node_operation", self.name, *HOSTS, *options, actions=actions, **call)
        if "answers" not in result:
            return result
        errors = [answer["error"] for answer in result["answers"].values() if "error" in answer]
        assert bool(errors) != ok, result
        return {**result["answers"][actions[-1]], "changed": result["changed"]}

    def refusal(self, version, **arguments):
        return self.act("plan", version, ok=False, **arguments)["error"]

    def start(self, version, **arguments):
        self.act("run", version, "--background=900", "--poll=0", **arguments)

    def change(self, version, phase="upgraded", **arguments):
        """To its end, which is then closed. Returns the message."""
        ended = self.act("run", version, **arguments)
        self.act("close")
        assert ended["phase"] == phase, ended
        return ended["message"]

    def runs(self, version):
        listed = f"Driver Version: {version} " in self.sh("nvidia-smi")
        return listed and self.loaded_driver()[0] == version and self.driver_versions() == {version}

    def other(self):
        """The one of two versions that is not loaded, so that no test spends time on going back."""
        return OLD if self.loaded_driver()[0] == NEW else NEW

    def site(self, version, toolkit="", *options, **variables):
        versions = {"nvidia_driver_version": version, "nvidia_container_toolkit_version": toolkit}
        return on_lab.site(self.name, *HOSTS, *options, **versions, **variables)

    def program(self, name, text):
        self.write(f"/usr/local/sbin/{name}", f"#!/bin/sh\n{text}\n")
        self.sh(f"chmod +x /usr/local/sbin/{name}")

    @contextlib.contextmanager
    def hardware(self, **settings):
        self.set_hardware(**settings)
        try:
            yield
        finally:
            self.set_hardware(**{name: type(value)() for name, value in settings.items()})

    @contextlib.contextmanager
    def holder(self, unit):
        """A service that keeps a GPU open."""
        self.write(
            f"/run/systemd/system/{unit}.service", "[Service]\nExecStart=/bin/sh -c 'exec sleep 999 </dev/nvidia0'\n"
        )
        with self.undoing(f"systemctl stop {unit}; rm /run/systemd/system/{unit}.service"):
            self.sh(f"systemctl daemon-reload; systemctl start {unit}")
            yield

    @contextlib.contextmanager
    def rebooting(self):
        former = self.text(cluster.BOOT_ID).strip()
        yield
        probe = ["docker", "exec", cluster.container(self.name), "sh", "-ec"]
        probe.append(f"grep -v {former} {cluster.BOOT_ID}; systemctl is-active ssh")
        on_lab.eventually(lambda: subprocess.run(probe, capture_output=True, check=False).returncode == 0, 120)


gpu1, rocky, ubuntu = Host("gpu1"), Host("rocky"), Host("ubuntu")
gpu1.engine = "docker"
