"""Plans the driver's packages: keep a driver that fits, or choose one; then hold it there."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass

from .._host.apt_plan import Apt
from .._host.errors import Refusal
from .._host.plan import Plan
from . import choice, driver_packages, driver_source
from .choice import Driver, Need
from .driver_source import Source
from .kernel import Kernel

PERSISTENCE = "nvidia-persistenced"


@dataclass(frozen=True)
class Install:
    apt: Apt
    plan: Plan
    source: Source
    kernel: Kernel
    lacks_persistence: bool

    def settle(self, need: Need) -> Driver:
        installed = self.apt.installed
        fitting = [
            driver for driver in driver_packages.installed_drivers(installed) if not choice.objections(need, driver)
        ]
        driver = next((each for each in fitting if each == self.kernel.loaded), None) or max(fitting, default=None)
        if driver:
            arguments = self._complete(driver)
        else:
            driver, arguments = self._choose(need)
        if self.lacks_persistence and not any(argument.startswith(f"{PERSISTENCE}=") for argument in arguments):
            arguments.append(PERSISTENCE)
        if driver not in self.kernel.on_disk:
            arguments += self._headers()
        self.apt.pin(self.plan, "nvidia-driver", driver_packages.PATTERNS, driver.version)
        if arguments:
            rehearsal = self.apt.install(
                self.plan, arguments, ours=lambda name: driver_packages.is_driver_package(name, installed[name].version)
            )
            if strays := driver_packages.strays(rehearsal.installs, driver):
                raise Refusal(f"apt would put {', '.join(strays)} beside driver {driver}. Look for a pin in /etc/apt.")
        return driver

    def _choose(self, need: Need) -> tuple[Driver, list[str]]:
        # What no driver can do is refused without asking a repository.
        choice.choose(need)
        offers = self.source.offers(self.apt, self.plan)
        offered = {driver for offer in offers if (driver := driver_packages.driver_of(offer.name, offer.version))}
        former = max(driver_packages.installed_drivers(self.apt.installed), default=None)
        try:
            driver = choice.choose_among(need, offered, str(self.source), former)
        except Refusal as refusal:
            raise Refusal(f"{refusal}{self.apt.index.complaints}") from refusal
        self.plan.changes.append(f"choose driver {driver}. {' '.join(choice.reasons(need, driver))}")
        return driver, driver_packages.transaction(self.apt.installed, offers, driver, self.kernel.nvswitch)

    def _complete(self, driver: Driver) -> list[str]:
        """What a driver that stays still lacks."""
        installed, fabric = self.apt.installed, self.kernel.nvswitch
        whole = driver_packages.is_whole(installed, driver)
        lacks_fabric = fabric and not driver_packages.has(installed, driver_packages.FABRIC_MANAGER, driver.version)
        if whole and not lacks_fabric and not self.lacks_persistence:
            return []
        offers = driver_source.configured_offers(self.apt)
        if not driver_packages.at_version(offers, driver.version):
            offers = self.source.offers(self.apt, self.plan)
        if not whole:
            return driver_packages.transaction(installed, offers, driver, fabric)
        available = driver_packages.at_version(offers, driver.version)
        names = [driver_packages.fabric_manager(available, driver)] if lacks_fabric else []
        return [f"{name}={available[name]}" for name in names]

    def _headers(self) -> list[str]:
        release = self.kernel.release
        names = [] if os.path.exists(f"/lib/modules/{release}/build") else [f"linux-headers-{release}"]
        if names and not self.apt.index.offers(names):
            raise Refusal(
                f"No repository has headers for the running kernel {release}, so the module cannot be built. "
                f"Boot a kernel whose headers exist, or install {names[0]} by hand.{self.apt.index.complaints}"
            )
        # Where the kernel follows a metapackage, so must its headers, or the next kernel gets no module.
        images = [name for name in self.apt.installed if re.fullmatch(r"linux-image-\D.*", name)]
        followers = [name.replace("image", "headers", 1) for name in images]
        lacking = [name for name in followers if not self.apt.has(name)]
        return names + sorted({offer.name for offer in self.apt.index.offers(lacking)} if lacking else ())
