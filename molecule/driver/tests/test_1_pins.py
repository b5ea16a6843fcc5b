"""One host from 535.183.01 upwards. The tests run in order, each from where the last ended."""

import pytest

from lab import cluster
from lab.settings import KERNELS
from tests.support.on_lab import gpu1, module, role

DIST_UPGRADE = "apt-get update; apt-get -y dist-upgrade"


def driver(*options, **variables):
    return role("nvidia_driver", "gpu1", *options, **variables)


def facts(**arguments):
    return module("nvidia_gpu_facts", "gpu1", **arguments)["ansible_facts"]["nvidia_gpu"]


def versions():
    return set(gpu1.driver_packages().values())


def test_an_exact_version_holds_for_every_package_through_dist_upgrade():
    assert "535.247.01-1" in gpu1.sh("apt-cache madison nvidia-kernel-dkms")
    gpu1.sh(f"apt-get -y --no-install-recommends install cuda-drivers; {DIST_UPGRADE}")
    assert {"cuda-drivers", "nvidia-modprobe", "firmware-nvidia-gsp"} <= set(gpu1.driver_packages())
    assert versions() == {"535.183.01-1"}
    assert facts()["ready"]


def test_the_toolkit_is_held_and_brought_no_docker():
    assert gpu1.host.package("nvidia-container-toolkit").version == "1.19.1-1"
    assert gpu1.host.package("libnvidia-container1").version == "1.19.1-1"
    assert not gpu1.host.exists("dockerd")


@pytest.mark.parametrize("variables", [{"version": 535}, {"cuda_version": ""}], ids=["its branch", "nothing"])
def test_a_working_driver_stays_put(variables):
    assert not driver(**variables).changed


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"version": "550.54.14"}, "For this host it has: 535.183.01, 535.247.01, 550.90.07"),
        ({"version": 615, "kernel_module": "proprietary"}, "no proprietary kernel module after branch 610"),
        ({"version": "550", "allow_replace": "false"}, "set nvidia_driver_allow_replace"),
        ({"cuda_version": 12.10}, "nvidia_driver_cuda_version needs quotes"),
        ({"version": "550", "repo_fingerprint": "00" * 20}, "has the fingerprint"),
    ],
    ids=["version in no repository", "proprietary 615", "no opt-in", "unquoted", "wrong key"],
)
def test_refusals_change_nothing(variables, message):
    with gpu1.unchanged():
        assert message in driver(ok=False, **variables).said


def test_someone_elses_hold_stays():
    gpu1.sh("apt-mark hold libcuda1")
    with gpu1.undoing("apt-mark unhold libcuda1"):
        assert "apt-mark unhold libcuda1" in driver(ok=False, version="550", allow_replace=True).said


def test_a_driver_is_not_replaced_under_a_gpu_process():
    gpu1.sh("systemd-run --unit=training -p StandardInput=file:/dev/nvidia0 sleep 3600")
    with gpu1.undoing("systemctl stop training"):
        assert "(sleep). Drain the host" in driver(ok=False, version="550", allow_replace=True).said


def test_a_pending_reboot_is_reported_by_every_run_until_it_is_done():
    boot = gpu1.text(cluster.BOOT_ID)
    assert "A reboot is due" in driver(version="550.107.02", allow_replace=True).said
    seen = facts()
    assert (seen["driver"]["loaded"], seen["driver"]["installed"]) == ("535.183.01", "550.107.02")
    assert (seen["devices"][0]["name"], seen["devices"][0]["minor"], seen["ready"]) == ("Tesla T4", 0, False)
    again = driver()
    assert "A reboot is due: 535.183.01 (proprietary) is loaded and 550.107.02" in again.said
    assert not again.changed
    assert gpu1.text(cluster.BOOT_ID) == boot
    driver(allow_reboot=True)
    assert facts()["driver"]["loaded"] == "550.107.02"


def test_one_transaction_moves_the_whole_set_to_another_branch_and_module():
    def transactions():
        return gpu1.text("/var/log/apt/history.log").count("Start-Date")

    before = transactions()
    driver(version="595.71.05", allow_replace=True, allow_reboot=True)
    assert transactions() == before + 1
    gpu1.sh(DIST_UPGRADE)
    assert versions() == {"595.71.05-1"}
    assert "nvidia-modprobe" in gpu1.driver_packages()
    assert facts()["driver"]["kernel_module"] == "open"


def test_an_interrupted_install_is_finished():
    gpu1.sh("cd /tmp; apt-get download nvidia-kernel-open-dkms; dpkg --unpack nvidia-kernel-open-dkms*.deb")
    assert "nvidia-kernel-open-dkms" not in gpu1.driver_packages()
    driver()
    assert gpu1.driver_packages()["nvidia-kernel-open-dkms"] == "595.71.05-1"
    assert gpu1.sh("modinfo -F version nvidia") == "595.71.05"


def test_a_new_kernel_gets_headers_and_a_module():
    gpu1.set_hardware(kernel=KERNELS[1])
    cluster.reboot("gpu1")
    assert facts()["driver"]["loaded"] is None
    driver()
    assert facts()["ready"]


def test_a_hung_nvidia_smi_is_a_problem_not_a_hang():
    gpu1.set_hardware(smi_hangs=True)
    seen = facts(timeout=1)
    assert seen["problems"] == ["nvidia-smi hung and timed out: no answer within 1 seconds."]
    assert (seen["devices"][0]["pci_id"], seen["driver"]["loaded"]) == ("10de:1eb8", "595.71.05")
    gpu1.set_hardware(smi_hangs=False)


def test_a_module_that_the_kernel_rejects_fails_the_run():
    gpu1.set_hardware(rejects_module=True)
    cluster.reboot("gpu1")
    assert "Secure Boot rejects the module" in driver(ok=False).said
