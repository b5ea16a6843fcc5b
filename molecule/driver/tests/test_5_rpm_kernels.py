"""What dnf makes of the kernel's packages."""

from lab import cluster
from lab.settings import AMAZON_2023_7_KERNEL, RPM_KERNELS
from tests.support.on_lab import gpu1, role


def driver(*options, **variables):
    return role("nvidia_driver", "gpu1", *options, **variables)


def bare(system, kernel):
    cluster.replace_node("gpu1", {"gpus": ["t4"], "kernel": kernel})
    gpu1.sh(f"/opt/lab/bin/become {system}")


def test_a_kernel_that_would_come_with_dkms_from_a_mirror_without_the_running_one_is_refused():
    bare("rocky", RPM_KERNELS["rhel9"][0])
    gpu1.sh("dnf -qy install kernel-devel-$(uname -r); sed -i s/rhel9/rhel9-current/ /etc/yum.repos.d/base.repo")
    with gpu1.undoing("sed -i s/-current// /etc/yum.repos.d/base.repo"), gpu1.unchanged():
        said = driver(ok=False).said
    assert "a kernel that nobody asked for, as a dependency: kernel-core=5.14.0-503.el9" in said


def test_dkms_brings_no_kernel_and_an_older_version_than_the_streams_installs():
    said = driver(version="580.65.06").said
    assert "kernel-devel-matched-5.14.0-70.el9" in said
    assert "install as dependencies dkms=3.0.10-1, libnvidia-cfg=3:580.65.06-1.el9" in said
    assert gpu1.sh("rpm -q kernel-core") == f"kernel-core-{RPM_KERNELS['rhel9'][0]}"
    assert "stream=580-open" in gpu1.text("/etc/dnf/modules.d/nvidia-driver.module")
    assert not driver(version="580.65.06").changed
    gpu1.upgrade_everything()
    assert (gpu1.driver_versions(), gpu1.loaded_driver()) == ({"580.65.06"}, ("580.65.06", "open"))


def test_docker_on_rocky_10_gets_the_firewall_modules_of_the_running_kernel():
    bare("rocky10", RPM_KERNELS["rhel10"][0])
    # The role must take Docker for one that makes iptables rules, and a node's Docker must still make none.
    gpu1.sh("sed -i /iptables/d /etc/docker/daemon.json; echo DOCKER_OPTS=--iptables=false > /etc/default/docker")
    driver()
    role("nvidia_container_toolkit", "gpu1")
    assert gpu1.sh("docker info --format '{{.DefaultRuntime}}'") == "nvidia"
    assert gpu1.sh("rpm -q kernel-core kernel-modules-extra").split() == [
        f"{name}-{RPM_KERNELS['rhel10'][0]}" for name in ("kernel-core", "kernel-modules-extra")
    ]


def test_amazon_linux_2023_7_has_the_headers_of_kernel_6_12_under_the_plain_name():
    bare("amzn", AMAZON_2023_7_KERNEL)
    driver(source="distro")
    assert gpu1.sh("rpm -q kernel-devel") == f"kernel-devel-{AMAZON_2023_7_KERNEL}"
    assert gpu1.loaded_driver() == ("580.95.05", "open")
