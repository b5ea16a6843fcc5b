"""The simulated hosts of a Slurm cluster."""

from __future__ import annotations

import time

from .machines import Machine
from .programs import Exit
from .scheduler import Unknown

OLD_DRIVER, NEW_DRIVER = "570.195.03", "580.95.05"
REBOOT_SECONDS = 30


class SlurmHost(Machine):
    def __init__(self, world, name, slurm, daemon="slurmctld"):
        super().__init__(world, name)
        self.daemon = daemon
        self.start_systemd()
        self.programs.update(scontrol=slurm.scontrol, squeue=slurm.squeue, systemctl=self._systemctl)

    def _systemctl(self, verb, *arguments):
        if verb == "is-system-running":
            return "running\n"
        if verb == "is-enabled":
            return "enabled\n"
        if verb == "is-active":
            raise Exit(out="inactive\n" * len(arguments))
        if verb != "show":
            raise Unknown(f"systemctl {verb} {arguments}")
        if arguments[-1] == self.daemon:
            unit = f"/lib/systemd/system/{self.daemon}.service"
            return f"MainPID=700\nLoadState=loaded\nActiveState=active\nFragmentPath={unit}\n"
        return "MainPID=0\nLoadState=not-found\nActiveState=inactive\nFragmentPath=\n"


class GpuHost(SlurmHost):
    def __init__(self, world, name, slurm):
        super().__init__(world, name, slurm, "slurmd")
        self.installed, self.loaded, self._apt_runs = OLD_DRIVER, OLD_DRIVER, False
        self.programs.update({"apt-get": self._apt, "dpkg-query": lambda: self.installed, "modprobe": self._modprobe})

    @property
    def answers(self):
        """Whether nvidia-smi does. It still does while apt is at work."""
        return self.loaded == self.installed

    def danger(self):
        if self._apt_runs:
            return "apt is giving another driver"
        if not self.is_up:
            return "is rebooting"
        return None if self.answers else f"has driver {self.installed} installed and {self.loaded} loaded"

    def _apt(self, _install, _package, version):
        if self._apt_runs:
            raise Exit("E: Could not get lock /var/lib/dpkg/lock-frontend.")
        if version != self.installed:
            self._apt_runs = True
            try:
                time.sleep(self.world.work_seconds)
                self.installed = version
            finally:
                self._apt_runs = False
        return "Reading package lists...\n"

    def _modprobe(self, *arguments):
        self.loaded = None if "--remove" in arguments else self.loaded or self.installed
        return ""

    def reboot(self):
        def come_up():
            self.is_up, self.loaded = True, self.installed
            self.start_systemd()

        self.go_down()
        self.world.scheduler.later(REBOOT_SECONDS, come_up)
