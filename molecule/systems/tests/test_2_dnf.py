"""What can go wrong with dnf."""

from tests.support.on_systems import amzn, driver, rocky

STATE = "/etc/dnf/modules.d/nvidia-driver.module"


def test_another_stream_is_put_right_and_someones_lock_stays():
    rocky.sh(f"sed -i s/^stream=.*/stream=595-open/ {STATE}")
    assert "enable its stream 580-dkms" in driver("rocky").said
    assert "stream=580-dkms" in rocky.text(STATE)
    rocky.sh("echo 'nvidia-driver-cuda-3:580.65.06-1.el9.*' >> /etc/dnf/plugins/versionlock.list")
    with rocky.unchanged():
        said = driver("rocky", ok=False, version="595", allow_replace=True).said
    assert "dnf versionlock delete nvidia-driver-cuda" in said


def test_a_failed_build_fails_the_run_though_dnf_hides_it():
    amzn.write("/etc/lab/build-errors", "nv.c:1: error: no such field\n")
    with amzn.undoing("rm /etc/lab/build-errors"):
        assert "nv.c:1: error: no such field" in driver("amzn", ok=False, kernel_module="open", allow_replace=True).said


def test_the_next_run_finishes_that_and_an_interrupted_upgrade_and_holds_the_kernel():
    newer = "http://repo/rpm/amazonlinux-nvidia/nvidia-kmod-common-580.95.05-1.amzn2023.noarch.rpm"
    amzn.sh(f"busybox wget -O /tmp/newer.rpm {newer}; rpm --install --force --nodeps /tmp/newer.rpm")
    driver("amzn", kernel_updates="hold", allow_replace=True)
    assert (
        amzn.sh("rpm -q --qf '%{VERSION} ' nvidia-kmod-common; modinfo -F license nvidia") == "580.65.06 Dual MIT/GPL"
    )
    assert "kernel6.12-1:6.12.73-95.amzn2023.*" in amzn.sh("dnf -q versionlock list")


def test_absent_leaves_no_package_lock_or_stream():
    driver("amzn", state="absent", allow_replace=True)
    assert (amzn.driver_packages(), amzn.host.file("/sys/module/nvidia").exists) == ({}, False)
    assert "toolkit" in (locks := amzn.text("/etc/dnf/plugins/versionlock.list"))
    assert ("kmod" in locks, "kernel" in locks, "state=enabled" in amzn.text(STATE)) == (False, False, False)
