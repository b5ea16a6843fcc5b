"""An Ubuntu host with NVSwitches: fabric manager, MIG, other settings and add-on modules."""

from tests.support.on_upgrade import FIRST, NEW, OLD, ubuntu


def uuids():
    return ubuntu.sh("nvidia-smi -L | grep -o 'GPU-[0-9a-f-]*'").split()


def settings():
    card = uuids()[0]
    return ubuntu.sh(f"""nvidia-smi -q -x | grep -e _mode -e _limit -e _clock | grep -v supported_
        nvidia-smi mig -i {card} -lgi; nvidia-smi mig -i {card} -lci""")


def add_module(name):
    """A made-up DKMS module, which loads only beside the driver that it was built against."""
    config = f"""PACKAGE_NAME={name}\nPACKAGE_VERSION=1\nBUILT_MODULE_NAME={name}\nDEST_MODULE_LOCATION=/updates/dkms
MAKE="cp /usr/src/nvidia-[0-9]*/prebuilt {name}.ko"\nCLEAN=true\n"""
    ubuntu.write(f"/usr/src/{name}-1/dkms.conf", config)
    ubuntu.sh(f"touch /usr/src/{name}-1/Makefile; dkms install {name}/1; modprobe {name}")


def test_locked_clocks_are_refused_unless_a_unit_sets_them():
    lock = f"/usr/bin/nvidia-smi -i {uuids()[1]} --lock-gpu-clocks=1200,1200"
    ubuntu.sh(lock)
    assert "are locked" in ubuntu.refusal(OLD)
    unit = f"[Service]\nType=oneshot\nExecStart={lock}\n[Install]\nWantedBy=multi-user.target\n"
    ubuntu.write("/etc/systemd/system/clocks.service", unit)
    ubuntu.sh("systemctl enable clocks")


def test_settings_add_ons_and_fabric_manager_come_along_both_ways():
    first, second = uuids()
    ubuntu.sh(f"""nvidia-smi -i {first} --multi-instance-gpu=1
        nvidia-smi mig -i {first} -cgi 14:0; nvidia-smi mig -i {first} -cgi 9:4
        nvidia-smi mig -i {first} -gi 1 -cci 0,0; nvidia-smi mig -i {first} -gi 5 -cci 2
        nvidia-smi -i {first} --applications-clocks=2619,1410
        nvidia-smi -i {second} --power-limit=450; nvidia-smi -i {second} --compute-mode=EXCLUSIVE_PROCESS""")
    add_module("gdrdrv")
    before = settings()
    assert "application clocks 2619,1410" in ubuntu.refusal("595.71.05")

    only_the_former = f"grep -q {FIRST} /proc/driver/nvidia/version"
    for phase, version, command in (("rolled_back", FIRST, only_the_former), ("upgraded", OLD, "true")):
        ubuntu.change(OLD, phase, validate_command=command, driver={"kernel_module": "open"})
        assert ubuntu.runs(version)
        assert settings() == before
        assert ubuntu.host.file("/sys/module/gdrdrv").exists
        assert ubuntu.text("/usr/lib/nvidia/fabric-version") == version
        assert ubuntu.sh("systemctl is-active nvidia-fabricmanager nvidia-persistenced").split() == ["active"] * 2
        assert not ubuntu.host.file("/run/lab/fabric-restarted").exists
        assert ubuntu.host.file("/dev/nvidia-uvm").exists
    again = ubuntu.site(OLD)
    assert not again.changed, again.raw


def test_fabric_manager_cannot_move_alone_afterwards():
    ubuntu.upgrade_everything()
    assert ubuntu.runs(OLD)


def test_an_add_on_for_the_open_module_refuses_the_proprietary_one():
    add_module("nvidia_fs")
    assert "nvidia_fs is loaded, and works only with the open" in ubuntu.refusal(
        NEW, driver={"kernel_module": "proprietary"}
    )


def test_a_version_that_no_repository_has_leaves_no_way_back():
    with ubuntu.undoing("mv /var/lib/dpkg/status.true /var/lib/dpkg/status"):
        ubuntu.sh("sed -i.true '/^Package: libnvidia-compute-580$/,/^$/s/^Version: .*/&.gone/' /var/lib/dpkg/status")
        assert "no way back: no repository has libnvidia-compute-580=" in ubuntu.refusal(NEW)
