"""Health on a made-up host. Every fault here is made up; the real captures are all of healthy GPUs."""

import json
import re
import shutil
import time
from datetime import datetime, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import Refusal
from ansible_collections.gpufleet.cluster.plugins.module_utils._node import workload
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.health import (
    dcgm,
    findings,
    kernel_log,
    nvlink,
    observation,
    rules,
    xids,
)
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.health.settings import Settings
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.client.nodes import Node
from ansible_collections.gpufleet.cluster.plugins.modules import nvidia_gpu_health_info
from lab.settings import CHECKOUT
from tests.support.gpu_host import A100_PCIE, B200, H100, NOW, GpuHost, address, journal, smi_xml, xid
from tests.support.on_cloud import run_module
from tests.support.samples import samples

WIDTH = "pci/pci_gpu_link_info/link_widths/current_link_width"
EVENT = "clocks_event_reasons/clocks_event_reason_"
ALL_DOWN = "NVML: Unable to retrieve Nvlink information as all links are inActive\n"
V100_SXM2 = "1db1"
LINK_ERROR = "pid=2, name=a, NVLink: fatal error detected on link 3({:#x}, 0x0, {:#x}, 0x0, {:#x}, 0x0, 0x0)"
NO_XID = "nvCheckOkFailedNoLog: Check failed: Reset required [NV_ERR_RESET_REQUIRED] (0x00000062) returned from status"
RECOVERED = "GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)"


class MadeUpHost(GpuHost):
    def health(self, level=0, work=list, **options):
        settings = Settings.of(options)
        return rules.judge(observation.read(self.host, settings, level, work), settings)

    def found(self, **options):
        health = self.health(**options)
        assert all(finding.advice and finding.message for finding in health.findings)
        assert health.healthy == all(finding.severity == "warning" for finding in health.findings)
        return [f"{finding.severity} {finding.check}" for finding in health.findings]


@pytest.fixture
def machine(tmp_path):
    made = MadeUpHost(tmp_path)
    made.gpus({}, {})
    return made


def links(*gpus):
    """Each GPU is its count of active links out of 18, or what nvidia-smi says in their place."""
    return "".join(
        f"GPU {index}: Made-up GPU (UUID: GPU-{index})\n"
        + (
            up
            if isinstance(up, str)
            else "".join(f"\t Link {n}: {'25 GB/s' if n < up else '<inactive>'}\n" for n in range(18))
        )
        for index, up in enumerate(gpus)
    )


def test_a_healthy_host_is_asked_each_question_once(machine):
    assert machine.health(expected_gpus=2) == findings.Health((), ())
    assert (machine.calls("nvidia-smi"), machine.calls("dcgmi")) == (["-q -x", "nvlink -s", ""], [])


@pytest.mark.parametrize(
    ("path", "value", "expected"),
    [
        ("ecc_errors/volatile/dram_uncorrectable", 1, ["error ecc_uncorrectable"]),
        ("ecc_errors/volatile/sram_uncorrectable", 2, ["error ecc_uncorrectable"]),
        ("ecc_errors/volatile/sram_uncorrectable_parity", 1, ["error ecc_uncorrectable"]),
        ("ecc_errors/volatile/sram_uncorrectable_secded", 1, ["error ecc_uncorrectable"]),
        ("ecc_errors/volatile/double_bit/total", 1, ["error ecc_uncorrectable"]),
        ("ecc_errors/volatile/dram_correctable", 900, []),
        ("ecc_errors/aggregate/dram_uncorrectable", 7, []),
        ("ecc_errors/aggregate/sram_threshold_exceeded", "Yes", ["error memory_worn_out"]),
        ("ecc_errors/unrepairable_memory", "Yes", ["error memory_worn_out"]),
        ("ecc_errors/tpc_repair_pending", "Yes", ["warning remap_pending"]),
        ("remapped_rows/remapped_row_failure", "Yes", ["error remap_failed"]),
        ("remapped_rows/remapped_row_pending", "Yes", ["warning remap_pending"]),
        ("remapped_rows/remapped_row_unc", 511, []),
        ("remapped_rows/remapped_row_unc", 512, ["error memory_worn_out"]),
        ("retired_pages/pending_retirement", "Yes", ["warning remap_pending"]),
        ("retired_pages/double_bit_retirement/retired_count", 62, []),
        ("retired_pages/double_bit_retirement/retired_count", 63, ["error memory_worn_out"]),
        ("gpu_recovery_action", "Reset", ["error reset_required"]),
        ("gpu_recovery_action", "Drain and Reset", ["error reset_required"]),
        ("gpu_recovery_action", "Reboot", ["error reboot_required"]),
        ("gpu_recovery_action", "Drain P2P", ["warning recovery_advised"]),
        ("gpu_recovery_action", "[Unknown Error]", []),
        ("gpu_reset_status/reset_required", "Yes", ["error reset_required"]),
        ("temperature/gpu_temp", "[GPU requires reset]", ["error reset_required"]),
        ("temperature/gpu_temp", "GPU is lost", ["error gpu_lost"]),
        (f"{EVENT}hw_slowdown", "Active", ["warning slowdown"]),
        (f"{EVENT}sw_thermal_slowdown", "Active", ["warning slowdown"]),
        (f"{EVENT}sw_power_cap", "Active", []),
        ("fabric", "<state>Completed</state><status>Success</status>", []),
        ("fabric", "<state>Completed</state><status>Insufficient Resources</status>", ["error fabric_failed"]),
    ],
)
def test_what_the_driver_reports(machine, path, value, expected):
    machine.gpus({}, {path: value})
    assert machine.found() == expected
    assert {(each.gpu, each.gpu_uuid) for each in machine.health().findings} <= {(address(1), "GPU-1")}


@pytest.mark.parametrize(
    "name",
    ["a<b & c", "<!ENTITY", "GPU is lost", "\x01</process_name>", "\nUnable to determine the device handle for GPU0"],
)
def test_a_process_name_cannot_spoil_the_report(machine, name):
    process = f"<process_name>{name}</process_name><used_memory>1 MiB</used_memory>"
    machine.gpus({"processes/process_info": process}, {})
    assert machine.health() == findings.Health((), ())


@pytest.mark.parametrize(
    ("script", "expected", "gpu"),
    [
        (
            "echo 'Unable to determine the device handle for GPU0000:1B:00.0: Unknown Error'; exit 255",
            "error gpu_lost",
            1,
        ),
        ("echo 'Unable to determine the device handle for GPU1: 0000:1B:00.0: Unknown'; exit 15", "error gpu_lost", 1),
        ("exit 15", "error gpu_lost", None),
        (f"echo '{smi_xml({})}'", "error gpu_lost", 1),
        (f"echo '{smi_xml({})}'; exit 15", "error gpu_lost", 1),
        ("echo 'Failed to initialize NVML: Driver/library version mismatch'; exit 18", "error version_mismatch", None),
        ("echo 'No devices were found'; exit 6", "error smi_failed", None),
        ("cat smi.xml; exit 14", "warning inforom_corrupt", None),
        ("echo '<nvidia_smi_log><gpu'", "error smi_unreadable", None),
        ("echo 'Insufficient Permissions'; exit 4", "error smi_unreadable", None),
    ],
)
def test_nvidia_smi_in_trouble(machine, script, expected, gpu):
    machine.program("nvidia-smi", script)
    assert machine.found() == [expected]
    assert machine.health().findings[0].gpu == (gpu and address(gpu))


def test_a_hang_is_an_error_only_if_it_repeats(machine):
    machine.program("nvidia-smi", "test -e hung || { touch hung; sleep 60; }; cat smi.xml")
    assert machine.found(timeout=1) == ["warning smi_slow"]
    machine.program("nvidia-smi", "sleep 60")
    assert machine.found(timeout=1) == ["error smi_hung"]


def test_a_gpu_absent_at_boot_needs_the_count(machine):
    assert (machine.found(), machine.found(expected_gpus=1), machine.found(expected_gpus=3)) == (
        [],
        [],
        ["error gpu_missing"],
    )


def test_an_unloaded_driver_is_an_error_and_stays_unloaded(machine):
    (machine.root / "proc/driver/nvidia/version").unlink()
    assert machine.found(level=1) == ["error driver_not_loaded"]
    assert machine.calls("nvidia-smi") == []


def test_a_host_with_no_gpu(tmp_path):
    bare = MadeUpHost(tmp_path)
    bare.program("nvidia-smi", "exit 9")
    assert bare.health() == findings.Health((), ("The host has no NVIDIA GPU of its own.",))
    assert bare.found(expected_gpus=8) == ["error gpu_missing"]


@pytest.mark.parametrize(
    ("path", "check"),
    [
        (f"{EVENT}hw_thermal_slowdown", "thermal_slowdown"),
        ("clocks_throttle_reasons/clocks_throttle_reason_hw_power_brake_slowdown", "power_brake"),
    ],
)
def test_a_slowdown_is_an_error_only_if_it_lasts(machine, monkeypatch, path, check):
    monkeypatch.setattr(observation, "SAMPLE_SECONDS", 0.2)
    machine.gpus({path: "Active"}, {})
    assert machine.found(slowdown_seconds=0) == ["warning slowdown"]
    assert machine.found(slowdown_seconds=1) == [f"error {check}"]
    machine.program("nvidia-smi", "cat smi.xml; sed -i 's/>Active/>Not Active/' smi.xml")
    started = time.monotonic()
    assert machine.found(slowdown_seconds=60) == ["warning slowdown"]
    assert time.monotonic() - started < 30


def test_pcie_width_is_judged_by_twins_or_the_stated_one(machine):
    machine.gpus({WIDTH: "8x"}, {WIDTH: "8x"})
    assert (machine.found(), machine.found(expected_pcie_width=16)) == ([], ["warning pcie_narrow"] * 2)
    machine.gpus({WIDTH: "8x"}, {WIDTH: "16x"})
    assert (machine.found(), machine.found(expected_pcie_width=8)) == (["warning pcie_narrow"], [])


@pytest.mark.parametrize(
    ("model", "states", "expected"),
    [
        (V100_SXM2, [6, 6], []),
        (V100_SXM2, [6, 4], [(1, "Only 4 of 6 NVLinks are up.")]),
        (V100_SXM2, [4, 4], [(0, "Only 4 of 6 NVLinks are up."), (1, "Only 4 of 6 NVLinks are up.")]),
        (V100_SXM2, [6, ALL_DOWN], [(1, "Every NVLink is down.")]),
        (A100_PCIE, [ALL_DOWN, ALL_DOWN], []),
        (A100_PCIE, [4, 4, ALL_DOWN], []),
        (A100_PCIE, [12, 12, 8], [(2, "Only 8 of 12 NVLinks are up.")]),
    ],
)
def test_links_without_a_switch_only_warn(machine, model, states, expected):
    machine.gpus(*[{}] * len(states), model=model, links=links(*states))
    assert machine.found() == ["warning nvlink_down"] * len(expected)
    health = machine.health()
    assert [(each.gpu, each.message) for each in health.findings] == [(address(n), said) for n, said in expected]
    assert health.unchecked == ()


def test_a_guests_only_gpu_has_no_link_and_a_board_that_does_not_tell_is_unchecked(machine):
    machine.gpus({}, {}, model=V100_SXM2)
    assert machine.health().unchecked == ("Not every GPU told the state of its NVLinks. Under MIG none does.",)
    shutil.rmtree(machine.root / "sys")
    machine.gpus({}, model=V100_SXM2, links=links(ALL_DOWN))
    assert machine.health() == findings.Health((), ())


@pytest.mark.parametrize(
    ("model", "states", "unhealthy"),
    [
        (B200, [ALL_DOWN, ALL_DOWN], [0, 1]),
        (H100, [18, 18], []),
        (H100, [18, 17], [1]),
        (H100, [14, 14], [0, 1]),
        ("2324", [8, 8], []),
        ("2324", [6, 8], [0]),
        (H100, ["Nvlink queries are not supported for Devices in MIG mode\n", 18], []),
    ],
)
def test_links_on_a_switched_board(machine, model, states, unhealthy):
    machine.gpus({}, {}, model=model, links=links(*states))
    machine.switches(hidden=model == B200)
    assert machine.found() == ["error nvlink_down"] * len(unhealthy)
    assert [finding.gpu for finding in machine.health().findings] == [address(index) for index in unhealthy]


def test_the_fabric_has_a_grace_period_from_the_boot_and_from_the_drivers_load(machine):
    machine.gpus({"fabric/state": "In Progress"}, {}, model=H100, links=links(18, 18))
    assert machine.found() == ["warning fabric_not_ready"]
    machine.switches()
    assert machine.found() == ["error fabric_not_ready"]
    machine.log((30, "NVRM: loading NVIDIA UNIX Open Kernel Module for x86_64  580.95.05"))
    assert (machine.found(), machine.found(fabric_grace_seconds=20)) == ([], ["error fabric_not_ready"])
    machine.log()
    machine.write("proc/uptime", "45.00 1.00")
    machine.write("links", links(ALL_DOWN, ALL_DOWN))
    assert machine.found() == []
    assert "still have time" in machine.health().unchecked[0]


def test_a_board_without_fabric_manager(machine):
    machine.switches(managed=False)
    assert machine.found() == ["error fabric_not_ready"]


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        *((xid(code), [f"error xid_{code}"]) for code in (48, 64, 74, 79, 95, 119, 120, 167, 169, 171, 172, 173, 175)),
        *((xid(code), [f"warning xid_{code}"]) for code in (63, 92, 94, 109, 999)),
        *((xid(code), []) for code in (13, 31, 43, 45)),
        ("NVRM: Xid (0000:1a:00): 48, an old driver", ["error xid_48"]),
        ("NVRM: Xid (PCI:0000:1a:00 GPU-I:05 GPU-CI:00): 95, pid='<unknown>'", ["error xid_95"]),
        (list(xid(48, "name=").encode() + b"\xff"), ["error xid_48"]),
        (xid(149, "NETIR_LINK_EVT  Fatal   XC0 i0 Link 08 (0x1)"), ["error xid_149"]),
        (xid(145, "pid=2, name= Fatal , RLW_REMAP Nonfatal XC0 i0 Link 00"), ["warning xid_145"]),
        (xid(154, "GPU recovery action changed from 0x0 (None) to 0x4 (Drain and Reset)"), ["error xid_154"]),
        (xid(154, "GPU recovery action changed from 0x0 (None) to 0x3 (Drain P2P)"), ["warning xid_154"]),
        (xid(154, "GPU recovery action changed from 0x0 (None) to 0x1 (PF FLR)"), ["error xid_154"]),
        (xid(154, RECOVERED), []),
        *((xid(74, LINK_ERROR.format(bits, 0, 0)), []) for bits in (1, 1 << 23, 1 << 30, 1 | 1 << 30)),
        (xid(74, LINK_ERROR.format(1, 0, 1 << 20)), ["warning xid_74"]),
        *(
            (xid(74, LINK_ERROR.format(*bits)), ["error xid_74"])
            for bits in [(0, 0, 0), (3, 0, 0), (1, 1, 0), (0, 0, 1), (1 << 20, 0, 0)]
        ),
        (f"NVRM: {NO_XID}", ["error reset_logged"]),
        (f"NVRM: GPU0 {NO_XID}", ["error reset_logged"]),
        (f"audit: {NO_XID}", []),
        ("NVRM: nvCheckOkFailedNoLog: Check failed: Out of memory [NV_ERR_NO_MEMORY] (0x00000051)", []),
        *(
            (f"NVRM: {said}", ["error nvlink_discovery_failed"])
            for said in (
                "knvlinkDiscoverPostRxDetLinks_GH100: Getting peer1's postRxDetLinkMask failed!",
                "knvlinkUpdatePostRxDetectLinkMask_IMPL: Failed to update Rx Detect Link mask!",
            )
        ),
        ("NVRM: GPU 0000:1a:00.0: GPU has fallen off the bus.", ["error xid_79"]),
        (
            "NVRM: The NVIDIA GPU 0000:1a:00.0\nNVRM: (PCI ID: 10de:1eb8) installed in this system has\n"
            "NVRM: fallen off the bus and is not responding to commands.",
            ["error xid_79"],
        ),
        ("NVRM: The NVIDIA GPU 0000:1a:00.0 (PCI ID: 10de:1eb8)\nNVRM: installed in this system is not supported", []),
        ("nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 20034, Fatal, Link 30 down", ["error sxid_20034"]),
        ("nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 12028, Non-fatal, Link 32", ["warning sxid_12028"]),
        ("nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 23001, Severity 1", ["error sxid_23001"]),
        (xid(31, f"pid=7, name={xid(79)}"), []),
        (xid(31, f"pid=7, name=\n{xid(79)}"), []),
        (f"Out of memory: Killed process 7 ({xid(79)})", []),
        (None, []),
    ],
)
def test_the_kernel_log(machine, message, expected):
    machine.log(message)
    assert machine.found() == expected


def sxid(code, kind, severity):
    texts = [f"{kind}, Link 7 made up", f"Severity {severity} Engine instance 07 Sub-engine instance 00", "Data {0x1}"]
    return [f"nvidia-nvswitch0: SXid (PCI:0000:05:00.0): {code}, {text}" for text in texts]


@pytest.mark.parametrize(
    ("lines", "expected", "end"),
    [
        (sxid(20034, "Fatal", 1), "error sxid_20034", "0000:05:00.0."),
        (sxid(20034, "Fatal", 1)[1:], "error sxid_20034", "0000:05:00.0."),
        (sxid(20034, "Fatal", 1)[::-1] * 2, "error sxid_20034", "(2 messages)."),
        (sxid(12028, "Non-fatal", 0), "warning sxid_12028", "0000:05:00.0."),
    ],
)
def test_the_lines_of_one_switch_error_are_one_finding(machine, lines, expected, end):
    machine.log(*lines)
    (finding,) = machine.health().findings
    assert (f"{finding.severity} {finding.check}", finding.message[-len(end) :]) == (expected, end)
    assert "can go on" not in finding.advice


def test_no_warning_says_that_jobs_can_go_on_beside_an_error(machine):
    machine.log(xid(63))
    assert machine.health().findings[0].advice.startswith("Jobs can go on. When the GPU is idle")
    machine.log(xid(48), xid(63))
    assert machine.health().findings[1].advice.startswith("When the GPU is idle")


def test_a_flood_is_quick_and_hides_nothing(machine):
    machine.log(*[xid(45)] * 10_000)
    started = time.monotonic()
    assert machine.found() == []
    assert time.monotonic() - started < 5
    machine.log(xid(79, gpu=1), *[xid(94)] * 2000)
    assert [(each.gpu, each.message) for each in machine.health().findings] == [
        (address(1), "Xid 79: the GPU fell off the bus."),
        (address(0), "Xid 94: a contained memory error (2,000 messages)."),
    ]


def test_lines_from_before_a_stated_repair_do_not_count(machine):
    repaired = datetime.fromtimestamp(NOW - 100, timezone.utc).isoformat(timespec="seconds")
    machine.log((200, xid(79)))
    assert (machine.found(), machine.found(repaired_at=repaired)) == (["error xid_79"], [])
    machine.log((200, xid(79)), (50, xid(79)))
    assert machine.found(repaired_at=repaired) == ["error xid_79"]


def test_the_log_shows_some_repairs_itself(machine):
    machine.log(xid(48), xid(95, gpu=1), xid(154, RECOVERED), xid(119))
    assert machine.found() == ["error xid_95", "error xid_119"]
    machine.log(xid(48), "NVRM: loading NVIDIA UNIX x86_64 Kernel Module  580.95.05", xid(94))
    assert machine.found() == ["warning xid_94"]
    machine.log(f"NVRM: {NO_XID}", xid(154, RECOVERED))
    assert machine.found() == []
    machine.log(xid(48), xid(31, f"name={RECOVERED}"))
    assert machine.found() == ["error xid_48"]


@pytest.mark.parametrize("script", ["true", "echo 'No journal files were opened' >&2; exit 1"])
def test_an_unreadable_log_is_unknown(machine, script):
    machine.program("journalctl", script)
    health = machine.health()
    assert (health.findings, health.unchecked[0][:21]) == ((), "Xids were not checked")


@pytest.mark.parametrize("script", ["head -c -20 journal", "head -n 2 journal; exit 1"])
def test_a_log_that_is_cut_short_says_so_and_still_counts(machine, script):
    machine.log(xid(48), xid(79))
    machine.program("journalctl", script)
    assert (machine.found(), machine.health().unchecked[0][:23]) == (["error xid_48"], "Some Xids may be missed")


def test_a_log_past_the_limit_says_so(monkeypatch):
    monkeypatch.setattr(kernel_log, "MAX_LINES", 3)
    assert kernel_log.parse(journal("a")).gap is None
    assert "last 3 kernel messages" in kernel_log.parse(journal("a", "b")).gap


def test_a_site_changes_any_severity(machine):
    machine.gpus({"remapped_rows/remapped_row_pending": "Yes"}, {})
    machine.log(xid(31), xid(79), xid(119))
    severities = {"xid_31": "warning", "xid_79": "ignore", "xid_119": "warning", "remap_pending": "error"}
    assert machine.found(severities=severities) == ["error remap_pending", "warning xid_31", "warning xid_119"]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"severities": {"remap_pendng": "error"}}, "Nearest: remap_pending"),
        ({"severities": {79: "error"}}, "as xid_79"),
        ({"severities": {"xid_79": False}}, "error, warning or ignore"),
        ({"repaired_at": "yesterday"}, "Write it as"),
        ({"repaired_at": "2999-01-01"}, "would hide new faults"),
        ({"timeout": 0}, "from 1 to 3600"),
    ],
)
def test_bad_settings_are_refused(options, said):
    with pytest.raises(Refusal, match=said):
        Settings.of(options)


def diagnosis(result, root="DCGM Diagnostic", **test):
    return json.dumps({root: {"test_categories": [{"tests": [{"name": "memory", "results": [result], **test}]}]}})


def failed(severity, error_id=1, key="warning", **entity):
    return {**entity, "status": "Fail", "warnings": [{key: "why", "error_id": error_id, "error_severity": severity}]}


@pytest.mark.parametrize(
    ("said", "expected", "gpu"),
    [
        (diagnosis({"entity_id": 1, "status": "Pass"}, test_summary={"status": "Pass"}), None, None),
        (diagnosis(failed(2, entity_group="GPU", entity_id=1), test_summary={"status": "Fail"}), "dcgm_failed", 1),
        (diagnosis(failed(2, entity_group="CPU", entity_id=1)), "dcgm_failed", None),
        (diagnosis({"status": "Skip"}, test_summary=failed(6)), "dcgm_failed", None),
        (diagnosis(failed(2, entity_id=1), test_summary=failed(2)), "dcgm_failed", 1),
        (diagnosis(failed(4, 30, entity_id=1), test_summary=failed(4, 30)), "dcgm_failed", 1),
        (diagnosis(failed(4, 9, entity_id=1)), "inforom_corrupt", 1),
        (diagnosis(failed(6, 25, entity_id=1)), "dcgm_warning", 1),
        (diagnosis(failed(1, entity_id=1)), "dcgm_warning", 1),
        (diagnosis(failed(5, entity_id=1)), "dcgm_warning", 1),
        (diagnosis({"status": "Aborted", "warnings": "why"}), "dcgm_warning", None),
        (diagnosis(failed(6, 85, entity_id=1)), "remap_pending", 1),
        (diagnosis(failed(6, key="warnings", gpu_id="1"), "DCGM GPU Diagnostic"), "dcgm_failed", 1),
        (diagnosis({"gpu_ids": "1", "status": "Fail", "warnings": "why"}, "DCGM GPU Diagnostic"), "dcgm_warning", 1),
        (json.dumps({"DCGM Diagnostic": {"runtime_error": "why"}}), "dcgm_not_run", None),
        ("Error: unable to connect to the host engine, that is why", "dcgm_not_run", None),
    ],
)
def test_dcgm(machine, said, expected, gpu):
    machine.write("diagnosis", said)
    machine.program("dcgmi", "cat diagnosis; exit 226")
    found = [(each.check, each.gpu, each.message[-3:]) for each in machine.health(level=3).findings]
    assert found == [(expected, gpu and address(gpu), "why")] * bool(expected)
    assert machine.calls("dcgmi") == ["diag -r 3 -j"]


def test_a_diagnostic_that_was_asked_for_and_did_not_run_is_not_healthy(machine):
    machine.program("dcgmi", "echo 'Error: unable to connect to the host engine'; exit 255")
    assert not machine.health(level=1).healthy


def test_dcgms_summary_keeps_what_concerns_no_one_gpu():
    summary = {"status": "Fail", "warnings": [*failed(2)["warnings"], {"warning": "host", "error_severity": 5}]}
    found = dcgm.parse(diagnosis(failed(2, entity_id=1), test_summary=summary)).complaints
    assert [(each.message, each.gpu) for each in found] == [("why", "1"), ("host", None)]


def test_long_diagnostics_run_only_on_idle_gpus(machine):
    def unknown():
        raise Refusal("the controller is down")

    machine.program("dcgmi", f"echo '{diagnosis({'status': 'Pass'})}'")
    assert "Slurm job 7" in machine.health(level=2, work=lambda: ["Slurm job 7"]).unchecked[0]
    assert "controller is down" in machine.health(level=2, work=unknown).unchecked[0]
    machine.gpus({"processes/process_info/pid": 9}, {})
    assert "nvidia-smi lists" in machine.health(level=4).unchecked[0]
    machine.write("proc/9/fd/0", "").with_name("3").symlink_to("/dev/nvidia0")
    assert "process 9" in machine.health(level=3).unchecked[0]
    assert machine.calls("dcgmi") == ["diag -r 1 -j"] * 4


def test_the_module_holds_back_a_long_diagnostic_and_fails_only_on_bad_options(machine, monkeypatch):
    monkeypatch.setattr(nvidia_gpu_health_info, "Host", lambda: machine.host)
    monkeypatch.setattr(workload.site_drain, "this_node", lambda _: Node("gpu1", jobs=("7",)))
    monkeypatch.setattr(workload, "_gpu_containers", lambda _: ["web"])
    machine.program("dcgmi", f"echo '{diagnosis({'status': 'Pass'})}'")
    machine.log(xid(79))
    result = run_module("nvidia_gpu_health_info", dcgm_level=3)
    assert (result["changed"], result["healthy"], result["findings"][0]["gpu_uuid"]) == (False, False, "GPU-0")
    assert result["unchecked"] == ["dcgmi diag ran at level 1, not 3, because of Slurm job 7, container web."]
    assert "check mode" in run_module("nvidia_gpu_health_info", check=True, dcgm_level=3)["unchecked"][0]
    assert run_module("nvidia_gpu_health_info", severities={"xid": "error"})["failed"]


@given(st.text(), st.sampled_from(xids.CAUSED_BY_PROGRAMS), st.sampled_from(["", xid(79), RECOVERED]))
def test_nothing_that_a_program_puts_in_a_message_raises_or_clears_a_fault(text, code, forged):
    events = kernel_log.parse(journal(xid(48), xid(code, f"name={text}{forged}"))).events
    assert [each.check for each in xids.findings(xids.unrepaired(events, 0)) if each.severity != "ignore"] == ["xid_48"]


@given(st.data())
def test_damaged_output_never_crashes_a_parser_or_adds_to_it(data):
    def damaged(text):
        start = data.draw(st.integers(0, len(text)))
        return text[:start] + data.draw(st.text(max_size=4)) + text[start + data.draw(st.integers(0, 30)) :]

    assert len(kernel_log.parse(damaged(journal(xid(79)))).events) <= 1
    assert len(dcgm.parse(damaged(diagnosis(failed(2)))).complaints) <= 1
    assert sum(nvlink.parse(damaged(links(18, 3))).values()) <= 21


def test_the_manual_lists_every_check_and_fatal_xid():
    manual = (CHECKOUT / "docs/health.md").read_text()
    assert dict(re.findall(r"(?m)^\| `(\w+)` \| (error|warning) \|", manual)) == {
        check: severity for check, (severity, _) in findings.CHECKS.items()
    }
    fatal = [str(code) for code, (severity, *_) in xids.KNOWN.items() if severity == "error"]
    assert f"| {', '.join(fatal)} | error |" in manual


@pytest.mark.parametrize("path", samples("nvidia/smi-xml/*.xml"))
def test_real_xml_raises_nothing(tmp_path, path):
    real = MadeUpHost(tmp_path)
    real.program("nvidia-smi", f"cat {path}")
    assert real.health(expected_gpus=1) == findings.Health((), ())


@pytest.mark.parametrize("path", samples("nvidia/smi-text/*.txt"))
def test_real_link_states(path):
    said = path.read_text().partition("# $ nvidia-smi nvlink -s\n")[2].split("\n###")[0]
    expected = {"h100-80gb": [18], "h200": [18], "2080": [0], "h100-mig": [], "l40s": []}
    assert [list(nvlink.parse(said).values())] == [counts for name, counts in expected.items() if name in path.name]


@pytest.mark.parametrize("path", samples("nvidia/smi-text/*.txt"))
def test_the_values_of_real_text_reports_raise_nothing(machine, path):
    """These captures have no XML, so their values are put in their XML places. Each is taken idle and under load."""
    places = {
        "GPU Recovery Action": "gpu_recovery_action",
        "DRAM Uncorrectable": "ecc_errors/volatile/dram_uncorrectable",
        "SRAM Threshold Exceeded": "ecc_errors/aggregate/sram_threshold_exceeded",
        "Remapping Failure Occurred": "remapped_rows/remapped_row_failure",
        "HW Slowdown": f"{EVENT}hw_slowdown",
        "HW Thermal Slowdown": f"{EVENT}hw_thermal_slowdown",
        "SW Thermal Slowdown": f"{EVENT}sw_thermal_slowdown",
        "State": "fabric/state",
        "Status": "fabric/status",
    }
    reports = path.read_text().split("NVSMI LOG")[1:]
    assert reports
    for report in reports:
        values = dict(reversed(re.findall(r"(?m)^ +(\S.*?) +: (.*)", report.split("\n###")[0])))
        assert values["HW Slowdown"] == "Not Active"
        machine.gpus({place: values[label] for label, place in places.items() if label in values}, {})
        assert machine.found() == []


@pytest.mark.parametrize("is_root", [True, False])
def test_an_empty_kernel_log_is_blamed_on_permissions_only_without_root(is_root):
    assert ("takes root" in kernel_log.parse("", is_root).gap) != is_root
