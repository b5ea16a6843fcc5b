"""Loads one release of the collection, and names every place where a stand-in replaces its code.

Drains, holds, records, claims, Slurm's readers, the rounds and all of the capacity code stay real.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import pickle
import pkgutil
import sys
import time
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import boto3
from ansible import constants, context
from ansible.module_utils import basic
from ansible.plugins import action
from ansible.utils.display import Display

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.host import Host
from lab.cloud import reservations

from . import actions, aws, programs, threads
from .hosts import NEW_DRIVER
from .scheduler import current


def code(name):
    return importlib.import_module(f"{actions.PLUGINS}.module_utils.{name}")


def _run(*argv):
    code("_host.commands").run(*argv).checked()


def _install(version):
    _run("apt-get", "install", "nvidia-driver", version)


def _facts(*_, **__):
    host = current().machine
    problems = [] if host.answers else ["Failed to initialize NVML: Driver/library version mismatch"]
    kernel, card = SimpleNamespace(loaded=host.loaded), SimpleNamespace(pci_id=None)
    return SimpleNamespace(answers=host.answers, problems=problems, kernel=kernel, own_devices=[card])


def _reboot_cause():
    host = current().machine
    return f"{host.loaded} is loaded and {host.installed} is installed" if host.loaded and not host.answers else None


def _driver_plan(request, facts, _packages, running_work):
    host, planner, plan = current().machine, code("_nvidia.driver.driver_plan"), code("_host.plan").Plan()
    version = request.version or host.installed
    plan.want_file(Host(), "/etc/modprobe.d/gpufleet-nouveau.conf", "blacklist nouveau\n")
    plan.values["goal"] = {"version": version, "kernel_module": "open"}
    if request.allow_reboot:
        plan.steps.append("may_reboot")
    if version != host.installed:
        planner.guard_replacement(plan, request, facts, version, running_work)
        plan.packages.install["nvidia-driver"] = version
        plan.add_step("load", f"build driver {version}")
    elif cause := _reboot_cause():
        planner.await_reboot(plan, request, cause, running_work)
    elif not host.loaded:
        plan.add_step("load", f"load driver {version}")
    return plan


def _bring_up(*_):
    _run("modprobe", "nvidia")
    return _reboot_cause()


@contextlib.contextmanager
def _upgrade_plan(_request, earlier):
    host, state = current().machine, code("_operations.upgrade.state")
    versions = host.loaded or host.installed, NEW_DRIVER
    old, new = (state.SoftwareSet({"version": each, "kernel_module": "open"}, "", {}, {}, {}) for each in versions)
    intent = state.UpgradePlan(
        earlier.old if earlier else old, new, state.Before([], [], {}, [], []), True, False, None, [], False
    )
    is_there = host.answers and host.loaded == NEW_DRIVER and not earlier
    yield code("_operations.upgrade.planning").Planned(*versions, intent=None if is_there else intent), None


def _upgrade_steps(steps):
    def prove():
        if current().machine.loaded != steps.side.goal.version:
            raise code("_host.errors").FleetError(f"Driver {current().machine.loaded} is loaded.")

    return {
        "stop": code("_operations.upgrade.gpu_users").require_no_work,
        "unload": lambda: _run("modprobe", "--remove", "nvidia"),
        "install": steps.install,
        "reload": lambda: _run("modprobe", "--remove", "nvidia"),
        "load": _bring_up,
        "prove": prove,
    }


def _no_work(*_):
    return code("_host.plan").Plan()


STAND_INS = {
    "_host.system:read": lambda: "debian",
    "_packages.package_manager:planning": contextlib.nullcontext,
    "_packages.package_manager:carry_out": lambda _, transaction: _install(transaction.install["nvidia-driver"]),
    "_nvidia.gpu.facts:read": _facts,
    "_nvidia.driver.driver_plan:plan": _driver_plan,
    "_nvidia.driver.driver_load:bring_up": _bring_up,
    "_node.nvidia_container_toolkit:plan": _no_work,
    "_health_agent.install:plan": _no_work,
    "_health_agent.verdict:errors": lambda *_, **__: _facts().problems,
    "_operations.upgrade.planning:planning": _upgrade_plan,
    "_operations.upgrade.software_set:install": lambda side: _install(side.goal.version),
    "_operations.upgrade.steps:Steps.in_order": _upgrade_steps,
}
SINCE_1_2_0 = {"_nvidia.cuda.cuda_check:verify": lambda _: [], "_node.ignored_gpus:plan": _no_work}


def replace(place, stand_in):
    module, _, path = place.partition(":")
    *owners, name = path.split(".")
    owner = code(module)
    for each in owners:
        owner = getattr(owner, each)
    if not hasattr(owner, name):
        raise LookupError(f"The collection has no {place} any more. Move its stand-in in {__file__}.")
    setattr(owner, name, stand_in)


class Clock(datetime):
    @classmethod
    def now(cls, tz=None):
        return datetime.fromtimestamp(time.time(), tz)


def _leave_ansible_out():
    basic.AnsibleModule, action.ActionBase, boto3.Session = actions.AnsibleModule, actions.ActionBase, aws.session
    Display.display = Display.warning = lambda _, text, *__, **___: current().run.say(text)
    # These are part of a run's name.
    context.CLIARGS, constants.DEFAULT_LOCAL_TMP = {"args": ["playbook"]}, "/tmp"


def _parse_each_config_once():
    """Reading YAML would take most of the time."""
    parse = functools.cache(code("_yaml.tree").parse)

    def copy_of_data(*arguments):
        tree, data = parse(*arguments)
        return tree, pickle.loads(pickle.dumps(data))

    replace("_yaml.tree:parse", copy_of_data)


def install(collection: Path):
    """Returns the collection's module globals that a process fills as it runs."""
    _leave_ansible_out()
    commands = code("_host.commands")
    # Before the other files import it by name.
    commands.run = programs.runner(commands)
    code("_host.times").datetime = reservations.datetime = Clock
    newer = {place: each for place, each in SINCE_1_2_0.items() if importlib.util.find_spec(_module_of(place))}
    for place, stand_in in (STAND_INS | newer).items():
        replace(place, stand_in)
    _parse_each_config_once()
    for module in pkgutil.iter_modules([str(collection / "plugins/modules")]):
        if not module.name.startswith(("ec2_capacity_reservation", "eci_", "ecs_")):
            importlib.import_module(f"{actions.PLUGINS}.modules.{module.name}")
    loaded = [module for name, module in sys.modules.items() if name.startswith(f"{actions.PLUGINS}.")]
    for module in (module for module in loaded if hasattr(module, "threading")):
        module.threading = threads
    return list({id(each): each for module in loaded for each in vars(module).values() if each == []}.values())


def _module_of(place):
    return f"{actions.PLUGINS}.module_utils.{place.partition(':')[0]}"
