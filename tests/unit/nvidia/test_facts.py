"""The facts code on a made-up /sys and /proc, with a script in nvidia-smi's place."""

import contextlib
import re
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import FleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.host import Host
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.gpu import facts, smi
from tests.support.samples import samples

XML = Path(__file__).parents[2] / "fixtures" / "smi-two-gpus.xml"


@pytest.fixture
def read_facts(tmp_path):
    def read(script, devices=(), loaded=None):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "nvidia-smi").chmod(0o755)
        for address, device_id, kind, driver in devices:
            entry = tmp_path / "sys/bus/pci/devices" / address
            entry.mkdir(parents=True)
            for name, text in {"vendor": "0x10de", "device": device_id, "class": kind}.items():
                (entry / name).write_text(text + "\n")
            (entry / "driver").symlink_to(f"../{driver}")
        if loaded:
            (tmp_path / "proc/driver/nvidia").mkdir(parents=True)
            banner = f"NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  {loaded}  Release\nGCC version: 12.2 "
            (tmp_path / "proc/driver/nvidia/version").write_text(banner)
        return facts.read(Host(tmp_path, {"PATH": f"{tmp_path}:/usr/bin:/bin"}), timeout=1).as_dict()

    return read


T4 = ("0000:0a:00.0", "0x1eb8", "0x030200", "nvidia")
A100 = ("0000:b1:00.0", "0x20b0", "0x030200", "nvidia")


def test_devices_come_in_pci_order_from_both_sources(read_facts):
    audio, guests = ("0000:0a:00.1", "0x10f8", "0x040300", "snd"), ("0000:5e:00.0", "0x1db1", "0x030200", "vfio-pci")
    seen = read_facts(f"cat {XML}", [A100, T4, audio, guests], "610.57.04")
    assert [(d["pci_address"], d["architecture"], d["minor"], d["memory_mib"]) for d in seen["devices"]] == [
        ("0000:0a:00.0", "Turing", None, 15360),
        ("0000:5e:00.0", "Volta", None, None),
        ("0000:b1:00.0", "Ampere", 0, 40960),
    ]
    assert seen["driver"] == {
        "loaded": "610.57.04",
        "installed": "610.57.04",
        "kernel_module": "open",
        "cuda_version": "13.3",
    }
    assert (seen["problems"], seen["ready"]) == ([], True)


def test_no_gpu_is_no_problem(tmp_path):
    seen = facts.read(Host(tmp_path, {"PATH": str(tmp_path)})).as_dict()
    assert (seen["devices"], seen["problems"], seen["ready"]) == ([], [], False)


def test_nvidia_smi_is_not_run_while_that_would_load_the_driver(read_facts, tmp_path):
    seen = read_facts(f"touch {tmp_path}/ran", [T4])
    assert not (tmp_path / "ran").exists()
    assert seen["problems"][0].startswith("No NVIDIA driver is installed")


def test_a_version_mismatch(read_facts):
    said = "echo 'Driver/library version mismatch'; echo 'NVML library version: 550.107'; exit 18"
    seen = read_facts(said, [T4], "550.90.07")
    assert "550.90.07 is loaded and 550.107 is installed. A reboot is due" in seen["problems"][0]
    assert seen["devices"][0]["pci_id"] == "10de:1eb8"


def test_a_hang_ends_at_the_limit(read_facts):
    started = time.monotonic()
    assert "hung" in read_facts("trap '' TERM; sleep 60", [T4], "580.95.05")["problems"][0]
    assert time.monotonic() - started < 5


def test_a_gpu_that_the_driver_lost(read_facts):
    seen = read_facts(f"cat {XML}", [T4, A100, ("0000:c1:00.0", *A100[1:])], "610.57.04")
    assert seen["problems"] == ["The GPU at 0000:c1:00.0 is on the PCI bus, but the driver does not list it."]
    assert not seen["ready"]


def test_a_host_is_not_ready_before_its_fabric(read_facts):
    seen = read_facts(f"sed 's|<state>N/A|<state>In Progress|' {XML}", [T4, A100], "610.57.04")
    assert (seen["problems"], seen["ready"]) == (["The NVSwitch fabric is not ready: In Progress."], False)


def test_a_bom_and_crlf_change_nothing():
    assert smi.parse("\ufeff" + XML.read_text().replace("\n", "\r\n")) == smi.parse(XML.read_text())


@given(st.data())
def test_damaged_xml_gives_a_message_or_at_most_the_real_gpus(data):
    text = XML.read_text()
    start = data.draw(st.integers(0, len(text)))
    damaged = text[:start] + data.draw(st.text(max_size=5)) + text[start + data.draw(st.integers(0, 200)) :]
    with contextlib.suppress(FleetError):
        assert len(smi.parse(damaged).devices) <= 2


@pytest.mark.parametrize("path", samples("nvidia/smi-xml/*.xml"))
def test_real_captures(read_facts, path):
    seen, text = read_facts(f"cat {path}"), path.read_text()
    assert [device["name"] for device in seen["devices"]] == re.findall(r"<product_name>(.*?)<", text)
    assert seen["devices"][0]["memory_mib"] >= 1998
    assert seen["driver"]["loaded"] == next(iter(re.findall(r"<driver_version>(.*?)<", text)), None)
    assert seen["problems"] == []
