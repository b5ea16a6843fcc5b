import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import Refusal
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.versions import Version
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.driver import (
    choice,
    driver_request,
    module_files,
)
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.gpu.facts import Facts
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.gpu.kernel import Kernel
from lab.settings import CHECKOUT

DEFAULTS = yaml.safe_load((CHECKOUT / "roles/nvidia_driver/defaults/main.yml").read_text())
BUILDER = Facts(Kernel("6.1"), ())


def request(gpus="T4", **variables):
    defaults = {name.removeprefix("nvidia_driver_"): value for name, value in DEFAULTS.items()}
    return driver_request.DriverRequest(**{**defaults, **variables, "gpus": driver_request.named_gpus(gpus)})


@pytest.mark.parametrize("value", [["12.8", 12.4], "12.8, 12.4", "12.8\r\n12.4\r\n", "['12.8', '12.4']"])
def test_a_list_may_come_as_text(value):
    assert list(map(str, request(cuda_toolkits=value, cuda_default="12.4").toolkits)) == ["12.4", "12.8"]


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"cuda_toolkits": [12.10]}, "needs quotes"),
        ({"cuda_toolkits": ["12"]}, "takes CUDA releases"),
        ({"cuda_toolkits": ["12.4.0", "12.4.1"]}, "share a folder"),
        ({"cuda_toolkits": ["12.4"], "cuda_default": "12.8"}, "does not list"),
        ({"cuda_toolkits": ["12.4"] * 65}, "more than 64"),
        ({"cuda_compat": True}, "needs a release"),
        ({"gpus": ""}, "name the cards in nvidia_driver_gpus"),
        ({"gpus": "V100", "cuda_version": "12.4", "cuda_toolkits": "13.0"}, r"CUDA 13\.0 does not run on V100"),
        ({"gpus": "RTX 4090", "cuda_version": "13.0", "cuda_compat": True, "version": 550}, "needs driver 580"),
        ({"cuda_version": "13.0", "cuda_compat": True, "version": 470}, "needs driver 580"),
    ],
)
def test_refusals(variables, message):
    with pytest.raises(Refusal, match=message):
        choice.choose(request(**variables).requirements(BUILDER))


@pytest.mark.parametrize(("version", "used"), [("535", True), ("580", False)])
def test_forward_compatibility_is_used_only_below_the_paired_driver(version, used):
    requirements = request(cuda_version="13.0", cuda_compat=True, version=version).requirements(BUILDER)
    assert (choice.choose(requirements).version, choice.uses_compat(requirements, choice.choose(requirements))) == (
        Version.of(version),
        used,
    )


@pytest.mark.parametrize(
    ("name", "fabric"),
    [
        *((name, "nvswitch") for name in ("p4d.24xlarge", "p5.48xlarge", "p5en", "HGX H100", "DGX A100")),
        *((name, "nvlink5") for name in ("p6-b200.48xlarge", "p6-b300", "HGX B200")),
        *((name, "multi-node") for name in ("p6e-gb200.36xlarge", "GB200")),
        *((name, None) for name in ("p5.4xlarge", "H100", "B200", "g5.48xlarge", "p3.16xlarge")),
    ],
)
def test_a_named_machine_tells_its_fabric(name, fabric):
    assert request(name).fabrics(BUILDER) == ({fabric} if fabric else set())


def test_module_options():
    options = {"NVreg_EnableGpuFirmware": False, "NVreg_RegistryDwords": "A=1;B=0x2", "nvidia_uvm.uvm_disable_hmm": 1}
    assert module_files.options_text(options).splitlines()[1:] == [
        "options nvidia NVreg_EnableGpuFirmware=0",
        "options nvidia NVreg_RegistryDwords=A=1;B=0x2",
        "options nvidia_uvm uvm_disable_hmm=1",
    ]


@given(st.sampled_from(["NVreg_A", "ext4.x"]) | st.text(), st.text() | st.none() | st.lists(st.integers()))
def test_an_option_is_refused_or_stays_one_setting_of_nvidias(key, value):
    try:
        lines = module_files.options_text({key: value}).splitlines()[1:]
    except Refusal:
        return
    assert [(line.split()[1][:6], len(line.split())) for line in lines] == [("nvidia", 3)]
