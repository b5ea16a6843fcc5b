"""A board of V100s with no switch, as the real nvidia-smi tells of it."""

from lab import cluster
from tests.support.on_lab import gpu1, module, role


def findings():
    found = module("nvidia_gpu_health_info", "gpu1")["findings"]
    return [(each["severity"], each["check"], each["gpu"], each["message"]) for each in found]


def test_links_that_are_down_warn_and_a_card_with_no_bridge_does_not():
    cluster.replace_node("gpu1", {"gpus": ["v100", "v100", "a40", "a40"]})
    role("nvidia_driver", "gpu1")
    assert gpu1.sh("nvidia-smi nvlink -s").count("GB/s") == 12
    assert findings() == []
    gpu1.set_hardware(nvlinks_down=2)
    assert findings() == [("warning", "nvlink_down", "0000:1a:00.0", "Only 4 of 6 NVLinks are up.")]


def test_a_crashed_gpu_is_refused_but_does_not_hold_up_a_reboot():
    gpu1.set_hardware(nvlinks_down=0, gpu_error="unknown")
    assert [finding[:3] for finding in findings()] == [("error", "gpu_crashed", "0000:1a:00.0")]
    assert "0000:1a:00.0 cannot run a job" in role("nvidia_driver", "gpu1", ok=False).said
    options = {"NVreg_EnableGpuFirmware": 0}
    assert "reboot, because" in role("nvidia_driver", "gpu1", "--check", module_options=options, allow_reboot=True).said
