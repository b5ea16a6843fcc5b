"""nvidia_uvm's devices and the call of cuInit, on a made-up host with a fake libcuda."""

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import FleetError, Refusal
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.cuda import cuda_check
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.driver import uvm
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.gpu import facts
from tests.support.gpu_host import GpuHost, build_libcuda

MAKES_DEVICES = "mkdir -p dev; touch dev/nvidia-uvm dev/nvidia-uvm-tools"


@pytest.fixture
def machine(tmp_path):
    made = GpuHost(tmp_path)
    made.gpus({})
    return made


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return build_libcuda(tmp_path_factory.mktemp("cuda"))


@pytest.fixture
def fault(machine, library):
    return lambda name: machine.host.environment.update(LD_LIBRARY_PATH=str(library), FAULT=name)


def test_cuda_starts_whatever_the_callers_environment_hides(machine, fault, monkeypatch):
    fault("0")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert cuda_check.verify(machine.host, facts.read(machine.host)) == []


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("802", "CUDA_ERROR_SYSTEM_NOT_READY (802). The NVLink fabric is not up"),
        ("999", "error (999). Check /dev/nvidia-uvm"),
        ("100", "CUDA_ERROR_NO_DEVICE (100)"),
        ("empty", "CUDA_ERROR_NO_DEVICE (100)"),
        ("crash", "exit code 139"),
        ("hang", "no answer within 2 seconds"),
    ],
)
def test_each_way_in_which_cuda_fails_is_named(machine, fault, name, said):
    fault(name)
    assert said in cuda_check.failure(machine.host, facts.read(machine.host), timeout=2 if name == "hang" else 60)


def test_a_library_that_does_not_load_is_named(machine):
    machine.host.environment["LD_LIBRARY_PATH"] = str(machine.write("lib/libcuda.so.1", "").parent)
    assert "Install the driver's CUDA library" in cuda_check.failure(machine.host, facts.read(machine.host))


def test_mig_mode_with_no_instance_yet_is_no_failure(machine, fault):
    machine.gpus({"mig_mode/current_mig": "Enabled"})
    fault("100")
    assert cuda_check.failure(machine.host, facts.read(machine.host)) is None
    fault("802")
    assert cuda_check.failure(machine.host, facts.read(machine.host))


def test_a_failure_beside_running_programs_is_only_a_warning(machine, fault):
    fault("2")
    with pytest.raises(Refusal, match="CUDA does not start"):
        cuda_check.verify(machine.host, facts.read(machine.host))
    machine.write("proc/9/comm", "train")
    machine.write("proc/9/fd/0", "").with_name("3").symlink_to("/dev/nvidia0")
    [warning] = cuda_check.verify(machine.host, facts.read(machine.host))
    assert "CUDA does not start" in warning


@pytest.mark.parametrize(("program", "arguments"), [("nvidia-modprobe", "-u -c=0"), ("ub-device-create", "")])
def test_the_devices_are_made_by_the_program_that_the_system_has(machine, program, arguments):
    machine.write("sys/module/nvidia_uvm/refcnt", "0")
    machine.program(program, MAKES_DEVICES)
    assert not uvm.is_ready(machine.host)
    uvm.create_devices(machine.host)
    assert (uvm.is_ready(machine.host), machine.calls(program)) == (True, [arguments])


def test_devices_that_do_not_appear_are_a_failure(machine):
    machine.program("nvidia-modprobe", "exit 0")
    uvm.create_devices(machine.host)
    with pytest.raises(FleetError, match="/dev/nvidia-uvm and /dev/nvidia-uvm-tools, which could not be created"):
        uvm.require_devices(machine.host)


@pytest.mark.parametrize(("major", "ready"), [(1, True), (510, False)])
def test_devices_from_an_earlier_load_of_the_module_do_not_count(machine, major, ready):
    machine.write("sys/module/nvidia_uvm/refcnt", "0")
    machine.write("proc/devices", f"Character devices:\n195 nvidia\n{major:3} nvidia-uvm\n")
    (machine.root / "dev").mkdir()
    for name in uvm.DEVICES:
        machine.host.path(name).symlink_to("/dev/null")
    assert uvm.is_ready(machine.host) == ready


def test_the_unit_is_set_up_once(machine):
    assert [ask(machine.host) for ask in (uvm.lacks_unit, uvm.set_up_boot) * 2] == [True, True, False, False]


def test_a_masked_unit_stays_masked(machine):
    unit = machine.write(uvm.UNIT_FILE.lstrip("/"), "")
    unit.unlink()
    unit.symlink_to("/dev/null")
    assert (uvm.lacks_unit(machine.host), uvm.set_up_boot(machine.host)) == (False, False)


def test_an_image_that_chooses_its_module_at_boot_gets_no_unit(machine):
    machine.write("var/lib/dkms-archive/nvidia-open/archive.tar.gz", "")
    assert (uvm.lacks_unit(machine.host), uvm.set_up_boot(machine.host)) == (False, False)
