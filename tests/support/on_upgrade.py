"""Drives the module node_upgrade on one node, as the role does."""

import contextlib
import subprocess

import yaml

from lab import cluster, keys
from lab.settings import CHECKOUT
from tests.support import on_lab

HOSTS = ("-i", CHECKOUT / "molecule/upgrade_node/inventory/hosts.yml")
RECORD, STORE = "/var/lib/gpufleet/maintenance.json", "/var/cache/gpufleet/upgrade"
FIRST, OLD, NEW = "550.107.02", "580.65.06", "580.95.05"


def _request(role, but, **values):
    defaults = yaml.safe_load((CHECKOUT / "roles" / role / "defaults/main.yml").read_text())
    request = {name.removeprefix(f"{role}_"): value for name, value in defaults.items() if name != f"{role}_{but}"}
    return {**request, "repo_fingerprint": keys.FINGERPRINT.read_text().strip(), **values}


class Host(on_lab.Node):
    engine = "none"

    def act(self, action, version=None, *options, toolkit="", driver=(), **arguments):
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
        if action == "change":
            # That run ends at once, so the next takes its hold over.
            taken = on_lab.module("node_owner", self.name, *HOSTS, state="taken", purpose="upgrade")
            arguments["owner"] = taken["owner"]
        return on_lab.module("node_upgrade", self.name, *HOSTS, *options, action=action, **arguments)

    def refusal(self, version, **arguments):
        return self.act("plan", version, ok=False, **arguments)["msg"]

    def start(self, version, **arguments):
        self.act("change", version, "--background=900", "--poll=0", **arguments)

    def change(self, version, phase="upgraded", **arguments):
        """To its end, which is then closed. Returns the message."""
        ended = self.act("change", version, **arguments)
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
