"""An interrupted dnf leaves two versions of a package on record. Here rpm and dnf's answers are fakes."""

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import Refusal
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.plan import Plan
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.system import System
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.dnf import dnf_plan, rpm
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.packages import any_version
from tests.support.gpu_host import GpuHost

TWICE = {"containerd.io": "x86_64", "dkms": "noarch", "gpg-pubkey": "(none)"}


@pytest.fixture
def machine(tmp_path, monkeypatch):
    made = GpuHost(tmp_path)
    monkeypatch.setattr(dnf_plan.Index, "ask", lambda *_, **__: {"installs": {}, "removes": []})
    listed = "".join(f"{name}\t{arch}\t{version}\n" for name, arch in TWICE.items() for version in ("1.10-1", "1.9-1"))
    made.program("rpm", f"printf %s '{listed}'")
    made.program("systemctl", "echo LoadState=loaded; echo ActiveState=active")
    made.program("docker", "")
    return made


def planned(machine, *names):
    plan, packages = Plan(), dnf_plan.Dnf(machine.host, System("rhel", "9", "x86_64"), machine.root / "index")
    packages.install(plan, any_version(names))
    packages.finish_interrupted(plan)
    return plan.packages


@pytest.mark.parametrize("names", [(), ("dkms",)])
def test_daemons_and_what_a_role_names_are_brought_to_the_newer_version(machine, names):
    assert planned(machine, *names).install == dict.fromkeys(("containerd.io", *names), "1.10-1")


def test_not_under_a_container(machine):
    transaction = planned(machine)
    machine.program("docker", "echo 'trainer '")
    for attempt in (lambda: planned(machine), lambda: rpm.carry_out(machine.host, transaction, 5)):
        with pytest.raises(
            Refusal, match=r"containerd\.io was interrupted.*container trainer.*dnf remove --duplicates"
        ):
            attempt()
