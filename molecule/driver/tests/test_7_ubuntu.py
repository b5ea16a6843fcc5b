"""Ubuntu's compilers, its two flavours of the driver, and its signed modules."""

from lab import cluster
from lab.settings import KERNELS
from tests.support.on_lab import role
from tests.support.on_upgrade import Host

node = Host("gpu1")
RUNNING, NEXT = KERNELS


def driver(*options, **variables):
    return role("nvidia_driver", "gpu1", *options, **variables)


def bare(system, **hardware):
    cluster.replace_node("gpu1", {"gpus": ["h100"], **hardware})
    node.sh(f"/opt/lab/bin/become {system}")


def installed(pattern):
    listed = node.sh(f"dpkg-query -W -f '${{db:Status-Status}} ${{Package}}=${{Version}}\\n' '{pattern}' || true")
    return {line.split()[1] for line in listed.splitlines() if line.startswith("installed ")}


def test_2204_builds_with_the_kernels_compiler_after_a_build_with_the_default_one_failed():
    bare("jammy")
    failed = node.host.run("""sed -i 's/main/main restricted/' /etc/apt/sources.list; apt-get update
        apt-get -y --no-install-recommends install gcc linux-headers-$(uname -r) nvidia-dkms-550-server""")
    assert failed.rc != 0
    assert "unrecognized command-line option" in node.sh("cat /var/lib/dkms/nvidia-srv/*/build/make.log")
    assert "gcc-12, g++-12" in driver(source="distro").said
    assert node.loaded_driver() == ("550.107.02", "proprietary")
    assert "CC=gcc-12 CXX=g++-12" in node.sh("dkms build --force --verbose nvidia-srv/550.107.02 2>&1")
    assert node.sh("cc --version; gcc --version").count("gcc-11") == 2
    assert not driver(source="distro").changed


def test_a_later_kernel_is_built_with_that_compiler_too():
    node.sh(f"apt-get -y install linux-image-{NEXT} linux-headers-{NEXT}")
    assert node.sh(f"modinfo -k {NEXT} -F version nvidia") == "550.107.02"


def test_a_bare_h100_gets_the_server_flavour_though_the_desktop_one_is_newer():
    bare("jammy")
    driver(source="distro")
    assert node.driver_packages()["nvidia-dkms-580-server-open"] == "580.82.07-0ubuntu0.22.04.1"


def test_secure_boot_gets_signed_modules_and_no_dkms():
    bare("ubuntu", secure_boot=True)
    node.sh("apt-get -y install linux-image-lab-amd64=6.1.0-98")
    assert "set nvidia_driver_source to prebuilt" in driver(ok=False).said
    driver(source="distro", version="550")
    assert node.loaded_driver() == ("550.107.02", "proprietary")
    assert installed("linux-modules-nvidia-*") == {
        f"linux-modules-nvidia-550-server-{kernel}=6.1.0-98" for kernel in (RUNNING, "lab-amd64")
    }
    assert not node.host.exists("dkms")
    node.sh("apt-get -y --no-install-recommends install nvidia-headless-550-server")
    node.upgrade_everything()
    assert (node.sh("ls /lib/modules"), node.driver_versions()) == (RUNNING, {"550.107.02"})
    assert not driver().changed


def test_an_upgrade_of_signed_modules_goes_back_and_forward():
    before = installed("*nvidia-5*")
    node.change("580.65.06", "rolled_back", validate_command="grep -q 550.107.02 /proc/driver/nvidia/version")
    assert (node.loaded_driver()[0], installed("*nvidia-5*")) == ("550.107.02", before)
    node.change("580.65.06")
    assert (node.loaded_driver(), node.driver_versions()) == (("580.65.06", "open"), {"580.65.06"})
    assert not node.host.exists("dkms")


def test_a_new_kernel_with_no_module_of_this_driver_is_a_warning_and_no_reason_to_replace_it():
    node.sh(f"apt-get -y install linux-image-{NEXT}")
    assert f"The next boot's kernel {NEXT} has no module" in driver().said
    assert node.loaded_driver()[0] == "580.65.06"


def test_a_release_within_the_branch_takes_the_rebuilt_module_and_one_for_the_next_kernel():
    node.change("580.82.07")
    assert installed("linux-modules-nvidia-*-6*") == {
        f"linux-modules-nvidia-580-server-open-{RUNNING}=6.1.0-98+1",
        f"linux-modules-nvidia-580-server-open-{NEXT}=6.1.0-99",
    }
    node.set_hardware(kernel=NEXT)
    cluster.reboot("gpu1")
    assert node.loaded_driver() == ("580.82.07", "open")


def test_a_driver_that_has_no_module_for_this_kernel_is_refused_and_absent_removes_all():
    with node.unchanged():
        said = driver(ok=False, version="550", allow_replace=True).said
    assert f"of modules for kernel {NEXT}. For this host it has: 580.82.07" in said
    driver(state="absent", allow_replace=True)
    assert installed("*nvidia-5*") | installed("linux-*-nvidia-*") == set()
