"""Hosts that start from something else than a plain bare system."""

import json

import pytest

from lab import cluster
from lab.settings import DEBIAN, KERNELS, RPM_KERNELS
from tests.support.on_lab import gpu1, module, role

# Only it knows where behind.invalid is.
PROXY = """import http.server, urllib.error, urllib.request
class Proxy(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        try:
            answer = urllib.request.urlopen(self.path.replace("behind.invalid", "repo"))
        except urllib.error.HTTPError as error:
            answer = error
        body = answer.read()
        self.send_response(answer.status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
http.server.ThreadingHTTPServer(("127.0.0.1", 3128), Proxy).serve_forever()
"""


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


def test_a_b200_without_mlx5_ib_and_ib_umad_gets_them_and_nvlsm_and_ends_with_its_fabric_up():
    cluster.replace_node("gpu1", {"gpus": ["b200", "b200"], "nvswitch": True})
    driver()
    assert gpu1.host.package("nvlsm").is_installed
    assert {"ib_umad", "mlx5_ib"} <= set(gpu1.sh("ls /sys/module").split())
    assert "<state>Completed" in gpu1.sh("nvidia-smi -q -x")
    assert not driver().changed


def test_a_driver_from_the_run_installer_is_kept_with_its_kernel_and_never_overlaid():
    cluster.replace_node("gpu1", {"gpus": ["t4"]})
    gpu1.sh(f"""apt-get update; apt-get -y install linux-image-lab-amd64=6.1.0-98
        for name in nvidia-kernel-open-dkms nvidia-driver-cuda libnvidia-ml1 libcuda1 nvidia-modprobe; do
            busybox wget -O /tmp/part.deb http://repo/cuda/debian{DEBIAN}/x86_64/${{name}}_580.65.06-1_amd64.deb
            dpkg-deb -x /tmp/part.deb /tmp/run
        done
        cp -r /tmp/run/usr/bin /tmp/run/usr/lib /usr/
        cp /tmp/run/usr/src/*/prebuilt /lib/modules/$(uname -r)/nvidia.ko; depmod
        install /bin/true /usr/bin/nvidia-uninstall""")
    assert "checked and kept, but not pinned" in driver(version="580").said
    gpu1.upgrade_everything()
    assert (gpu1.driver_packages(), gpu1.sh("ls /lib/modules")) == ({}, KERNELS[0])
    with gpu1.unchanged():
        assert "never laid over" in driver(ok=False, version="595", allow_replace=True).said
        assert "with nvidia-uninstall" in driver(ok=False, state="absent", allow_replace=True).said
        assert "DKMS does not build this driver" in driver(ok=False, kernel_updates="follow").said


def test_ubuntus_own_packages_and_a_source_that_checks_no_signature():
    cluster.replace_node("gpu1", {"gpus": ["h100"], "nvswitch": True})
    gpu1.sh("/opt/lab/bin/become ubuntu")
    assert "For this host it has: 550.107.02, 580.65.06" in driver(ok=False, source="distro", version="535").said
    driver(source="distro")
    assert {"nvidia-dkms-580-server-open", "nvidia-utils-580-server", "nvidia-fabricmanager-580"} <= set(
        gpu1.driver_packages()
    )
    cluster.reboot("gpu1")
    assert not driver(source="distro").changed
    gpu1.write("/etc/apt/sources.list.d/site.list", "deb [trusted=yes] http://repo/cuda/ubuntu2404/x86_64/ /\n")
    assert "checks no signature" in driver(ok=False, version="595").said


@pytest.mark.parametrize("system", ["debian", "amzn"])
def test_a_proxy_is_one_variable(system):
    kernel = KERNELS[0] if system == "debian" else RPM_KERNELS["amzn2023"][0]
    cluster.replace_node("gpu1", {"gpus": ["t4"], "kernel": kernel})
    if system != "debian":
        gpu1.sh(f"/opt/lab/bin/become {system}")
    gpu1.write("/root/proxy.py", PROXY)
    gpu1.sh("systemd-run python3 /root/proxy.py")
    behind = {
        "nvidia_driver_repo_url": "http://behind.invalid/cuda",
        "nvidia_container_toolkit_repo_url": "http://behind.invalid/libnvidia-container",
        "nvidia_container_toolkit_engine": "none",
    }
    alone = ("-e", json.dumps(behind))
    assert "Cannot download http://behind.invalid" in role("nvidia_driver", "gpu1", *alone, ok=False).said
    role("nvidia_driver", "gpu1", *alone, proxy="http://127.0.0.1:3128")
    role("nvidia_container_toolkit", "gpu1", *alone, "-e", "nvidia_driver_proxy=http://127.0.0.1:3128")
    assert (gpu1.loaded_driver(), gpu1.host.exists("nvidia-container-runtime")) == (("580.95.05", "open"), True)
