"""What nvidia-smi's report says of a GPU, in the health findings and in the facts together."""

from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._node.slurm_node import cards_of
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.cuda import cuda_check
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.gpu import facts, ignore_list, smi, smi_errors
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.health import observation, rules
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.health.settings import Settings
from tests.support.gpu_host import GpuHost, address
from tests.support.samples import samples

HEALTHY = (Path(__file__).parents[2] / "fixtures" / "smi-healthy-gpu.xml").read_text()
LEAVES = [each.tag for each in ElementTree.fromstring(HEALTHY).find("gpu").iter() if not len(each)]
# What the real program fills with the error text when every call on a GPU fails.
CRASHED = ("product_name", "uuid", "persistence_mode", "total", "used", "compute_mode", "gpu_temp", "state", "status")


def node_xml(**second):
    """Two GPUs, of which the second has these values by element."""
    root = ElementTree.fromstring(HEALTHY)
    other = ElementTree.fromstring(HEALTHY.replace("1A:", "1B:").replace("GPU-0", "GPU-1")).find("gpu")
    for tag, value in {"minor_number": "1", **second}.items():
        other.find(f".//{tag}").text = value
    root.append(other)
    return ElementTree.tostring(root, encoding="unicode")


class MadeUpHost(GpuHost):
    def report(self, xml, plain="true"):
        """The PCI bus and the loaded driver are made to match the report."""
        root = ElementTree.fromstring(xml)
        for gpu in root.findall("gpu"):
            self.plug(gpu.get("id")[-12:].lower(), gpu.findtext("pci/pci_device_id")[:4].lower())
        banner = f"NVRM version: NVIDIA UNIX Open Kernel Module  {root.findtext('driver_version')}  Release"
        self.write("proc/driver/nvidia/version", banner)
        self.write("smi.xml", xml)
        self.program("nvidia-smi", f'case "$1" in -q) cat smi.xml ;; "") {plain} ;; esac')

    def health(self, **options):
        settings = Settings.of(options)
        return rules.judge(observation.read(self.host, settings), settings)

    def found(self):
        return [(each.severity, each.check, each.gpu) for each in self.health().findings]

    def facts(self):
        return facts.read(self.host)


@pytest.fixture
def machine(tmp_path):
    return MadeUpHost(tmp_path)


@pytest.mark.parametrize(
    ("values", "expected", "ready"),
    [
        ({}, None, True),
        (dict.fromkeys(CRASHED, "Unknown Error"), "error gpu_crashed", False),
        (dict.fromkeys(CRASHED, "[Unknown Error]"), "error gpu_crashed", False),
        (dict.fromkeys(CRASHED, "Timeout"), "error gpu_crashed", False),
        (dict.fromkeys(["gpu_temp", "sm_clock"], "An error of a later driver"), "error gpu_crashed", False),
        (dict.fromkeys(CRASHED, "GPU is lost"), "error gpu_lost", False),
        (dict.fromkeys(CRASHED, "GPU requires reset"), "error reset_required", False),
        ({"gpu_temp": "GPU requires reset", "gpu_recovery_action": "Drain P2P"}, "error reset_required", False),
        ({"gpu_recovery_action": "Reboot"}, "error reboot_required", False),
        ({"gpu_recovery_action": "Drain P2P"}, "warning recovery_advised", True),
        ({"drain_and_reset_recommended": "Yes"}, "error reset_required", False),
        ({"summary": "Unhealthy"}, "error fabric_unhealthy", False),
        ({"summary": "N/A", "route_unhealthy": "True"}, "error fabric_unhealthy", False),
        ({"summary": "N/A", "incorrect_configuration": "No Partition"}, "error fabric_unhealthy", False),
        ({"summary": "Unhealthy", "route_recovery_in_progress": "True"}, "error fabric_not_ready", False),
        ({"summary": "Limited Capacity"}, "warning fabric_degraded", True),
        ({"summary": "N/A", "bandwidth": "Degraded"}, "warning fabric_degraded", True),
        ({"access_timeout_recovery": "True"}, "warning fabric_degraded", True),
        ({"partition_assigned": "False"}, "warning fabric_degraded", True),
        ({"status": "Unknown Error"}, "error fabric_failed", False),
        (dict.fromkeys(["current_ecc", "dram_uncorrectable"], "Corrupted infoROM"), "warning inforom_corrupt", True),
        (dict.fromkeys(["addressing_mode", "fan_speed", "max_host_link_gen"], "Unknown Error"), None, True),
        (dict.fromkeys(["fan_speed", "instant_power_draw"], "Unknown Error"), None, True),
        (dict.fromkeys(["total", "used", "gpu_util"], "Insufficient Permissions"), None, True),
        (dict.fromkeys(["gpu_temp", "instant_power_draw", "sm_clock"], "N/A"), None, True),
    ],
)
def test_only_a_gpu_that_can_run_a_job_is_ready_and_offered(machine, values, expected, ready):
    machine.report(node_xml(**values))
    assert machine.found() == ([(*expected.split(), address(1))] if expected else [])
    seen = machine.facts()
    assert (seen.as_dict()["ready"], not seen.problems, cards_of(seen) is not None) == (ready, ready, ready)


def test_a_crash_is_told_and_its_error_text_is_no_value(machine):
    xml = node_xml(**dict.fromkeys(CRASHED, "Unknown Error"))
    machine.report(xml)
    seen = machine.facts()
    assert seen.problems == [
        "The GPU at 0000:1b:00.0 cannot run a job: nvidia-smi prints 'Unknown Error' for its memory use, "
        "temperature, name and 1 more. Let the jobs end, then reboot."
    ]
    assert [(each.name, each.uuid) for each in seen.devices] == [("NVIDIA H100 80GB HBM3", "GPU-0"), (None, None)]
    assert list(smi.settings(xml)) == ["GPU-0"]
    assert smi.settings(node_xml(compute_mode="Unknown Error"))["GPU-1"].compute_mode is None


def test_a_crash_must_show_twice(machine):
    machine.report(node_xml())
    machine.write("once.xml", node_xml(**dict.fromkeys(CRASHED, "Unknown Error")))
    machine.program("nvidia-smi", "cat once.xml || cat smi.xml; rm -f once.xml")
    assert machine.found() == []


def test_a_message_that_may_be_about_an_ignored_card_only_warns(machine, monkeypatch):
    # CUDA starts in spite of the crashed card.
    monkeypatch.setattr(cuda_check, "PROGRAM", "")
    machine.report(node_xml(**dict.fromkeys(CRASHED, "Unknown Error")))
    machine.log("NVRM: nvAssertOkFailedNoLog: Assertion failed: Reset required [NV_ERR_RESET_REQUIRED] (0x00000062)")
    settings = replace(Settings.of({}), ignoring=ignore_list.stated(machine.host, [address(1)]))
    health = rules.judge(observation.read(machine.host, settings), settings)
    assert [(each.severity, each.check) for each in health.findings] == [("warning", "reset_logged")]


def test_one_unread_subject_is_unchecked(machine):
    machine.report(node_xml(gpu_temp="Unknown Error", addressing_mode="Unknown Error"))
    said = "Of the GPU at 0000:1b:00.0, nvidia-smi could not read its temperature (Unknown Error)."
    assert (machine.found(), machine.health().unchecked[-1]) == ([], said)


@given(
    st.sampled_from([tag for tag in LEAVES if tag != "status"]),
    st.sampled_from(sorted(smi_errors.FAILED - {smi_errors.LOST, smi_errors.NEEDS_RESET})),
)
def test_no_one_error_text_takes_a_gpu_out_or_becomes_a_value(tag, text):
    gpu = smi.parse(node_xml(**{tag: text})).vitals[1]
    assert (gpu.obstacle, gpu.recovery_action, gpu.fabric_failure, gpu.fabric_health.remarks) == (None, None, None, ())
    assert text not in repr(gpu.device)


@pytest.mark.parametrize(
    ("plain", "gpus"),
    [
        ("echo 'WARNING: infoROM is corrupted at gpu 0000:1B:00.0'; exit 14", [address(1)]),
        ("printf 'WARNING: infoROM is corrupted at gpu 0000:%s:00.0\\n' 1A 1B; exit 14", [address(0), address(1)]),
        ("exit 14", [None]),
        ("printf 'A process may have any name\\nWARNING: infoROM is corrupted\\n'", []),
    ],
)
def test_only_the_plain_command_tells_of_a_corrupt_inforom(machine, plain, gpus):
    machine.report(node_xml(), plain)
    assert (machine.found(), machine.facts().answers) == ([("warning", "inforom_corrupt", gpu) for gpu in gpus], True)


def test_a_plain_command_that_fails_leaves_the_inforoms_unchecked(machine):
    machine.report(node_xml(), "exit 255")
    said = "The infoROMs were not checked, because plain nvidia-smi failed with exit code 255."
    assert (machine.found(), machine.health().unchecked[-1]) == ([], said)


# Model, count, memory in MiB, driver, and the finding on the second GPU.
WHOLE_NODES = {
    "qx-a100": ("NVIDIA A100-SXM4-40GB", 1, 40960, "570", None),
    "qx-l40s": ("NVIDIA L40S", 1, 46068, "595", None),
    "qx-h100": ("NVIDIA H100 80GB HBM3", 8, 81559, "580", None),
    "qx-gb200": ("NVIDIA GB200", 4, 189471, "580", None),
    "qx-gb200-lost": ("NVIDIA GB200", 2, 196608, "580", "gpu_lost"),
    "qx-gb200-fabric-degraded": ("NVIDIA GB200", 2, 196608, "580", "fabric_unhealthy"),
}
# Its first GPU has uncorrectable memory errors and a failed remap.
FIRST_GPU_FAULTS = {"qx-gb200-lost": ["ecc_uncorrectable", "remap_failed"]}


@pytest.mark.parametrize("path", samples("nvidia/smi-xml-nodes/*.xml"))
def test_real_reports_of_whole_nodes(machine, path):
    name, count, memory, branch, fault = WHOLE_NODES[path.stem]
    machine.report(path.read_text())
    seen = machine.facts().as_dict()
    devices = seen["devices"]
    assert [each["name"] for each in devices] == [name] * count
    assert (devices[0]["memory_mib"], seen["driver"]["loaded"][:3]) == (memory, branch)
    assert len({each["uuid"] for each in devices} - {None}) == count
    assert [each["minor"] for each in devices] == list(range(count))
    expected = [("error", check, "0000:0a:00.0") for check in FIRST_GPU_FAULTS.get(path.stem, [])]
    assert machine.found() == expected + ([("error", fault, "0000:0b:00.0")] if fault else [])
    assert (seen["ready"], len(seen["problems"])) == ((False, 1) if fault else (True, 0))
    assert not [gap for gap in machine.health().unchecked if "could not read" in gap]
