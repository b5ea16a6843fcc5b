"""An interrupted dnf leaves two versions of a package on record. Here rpm and dnf's answers are fakes."""

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import Refusal
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.host import Host
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.plan import Plan
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.system import System
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.dnf import dnf_plan, rpm
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.packages import any_version
from tests.support.gpu_host import GpuHost

TWICE = {"containerd.io": "x86_64", "dkms": "noarch", "gpg-pubkey": "(none)"}


@pytest.fixture
def host(tmp_path, monkeypatch):
    made = GpuHost(tmp_path)
    monkeypatch.setenv("PATH", made.path)
    monkeypatch.setattr(dnf_plan.Index, "ask", lambda *_, **__: {"installs": {}, "removes": []})
    listed = "".join(f"{name}\t{arch}\t{version}\n" for name, arch in TWICE.items() for version in ("1.10-1", "1.9-1"))
    made.program("rpm", f"printf %s '{listed}'")
    made.program("systemctl", "echo LoadState=loaded; echo ActiveState=active")
    made.program("docker", "")
    return made


def planned(tmp_path, *names):
    plan, packages = Plan(), dnf_plan.Dnf(System("rhel", "9", "x86_64"), tmp_path)
    packages.install(plan, any_version(names))
    packages.finish_interrupted(plan)
    return plan.packages


@pytest.mark.usefixtures("host")
@pytest.mark.parametrize("names", [(), ("dkms",)])
def test_daemons_and_what_a_role_names_are_brought_to_the_newer_version(tmp_path, names):
    assert planned(tmp_path, *names).install == dict.fromkeys(("containerd.io", *names), "1.10-1")


def test_not_under_a_container(host, tmp_path):
    transaction = planned(tmp_path)
    host.program("docker", "echo 'trainer '")
    for attempt in (lambda: planned(tmp_path), lambda: rpm.carry_out(Host(), transaction, 5)):
        with pytest.raises(
            Refusal, match=r"containerd\.io was interrupted.*container trainer.*dnf remove --duplicates"
        ):
            attempt()
