"""Hosts that start from something else than a plain bare system."""

from lab import cluster
from lab.settings import DEBIAN
from tests.support.on_lab import gpu1, module, role


def driver(**variables):
    return role("nvidia_driver", "gpu1", **variables)


def test_no_headers_stops_before_installing_and_names_the_kernel():
    cluster.replace_node("gpu1", {"gpus": ["t4"], "kernel": "6.1.0-7-gone-amd64"})
    with gpu1.unchanged():
        assert "headers for the running kernel 6.1.0-7-gone-amd64" in driver(ok=False).said


def test_another_system_is_refused_by_name():
    gpu1.write("/etc/os-release", 'PRETTY_NAME="Arch Linux"\nID=arch\n')
    assert "Arch Linux is not supported" in driver(ok=False).said


def test_an_nvswitch_host_with_cuda_keyring_and_nouveau_on_its_console():
    cluster.replace_node("gpu1", {"gpus": ["h100", "h100"], "nvswitch": True, "nouveau": "busy"})
    keyring = f"http://repo/cuda/debian{DEBIAN}/x86_64/cuda-keyring_1.2-1_amd64.deb"
    gpu1.sh(f"busybox wget -O /tmp/keyring.deb {keyring}; dpkg -i /tmp/keyring.deb")
    sources = gpu1.sh("grep -r cuda /etc/apt/sources.list.d")

    assert "A reboot is due: nouveau is in use" in driver(version="580.65.06").said
    assert gpu1.sh("grep -r cuda /etc/apt/sources.list.d") == sources
    assert gpu1.driver_packages()["nvidia-fabricmanager"] == "580.65.06-1"

    driver(allow_reboot=True)
    assert gpu1.host.service("nvidia-fabricmanager").is_running
    assert module("nvidia_gpu_facts", "gpu1")["ansible_facts"]["nvidia_gpu"]["ready"]


def test_a_driver_from_the_run_installer_is_kept_and_never_overlaid():
    gpu1.sh("install /bin/true /usr/bin/nvidia-uninstall")
    with gpu1.unchanged():
        assert "checked and kept, but not pinned" in driver(version="580").said
        assert "never laid over" in driver(ok=False, version="595", allow_replace=True).said
