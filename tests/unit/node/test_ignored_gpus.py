"""What an ignored card is left out of, on made-up hosts."""

import json
import subprocess
import sys

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._ecs import gpu_filter
from ansible_collections.gpufleet.cluster.plugins.module_utils._health_agent import config
from ansible_collections.gpufleet.cluster.plugins.module_utils._health_agent.config import Config
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import Refusal
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.host import Host
from ansible_collections.gpufleet.cluster.plugins.module_utils._node import ignored_gpus
from ansible_collections.gpufleet.cluster.plugins.module_utils._node.slurm_node import cards_of
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.cuda import cuda_check
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.gpu import (
    facts,
    gpu_settings,
    hardware,
    ignore_list,
)
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.health import observation, rules
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.health.settings import Settings
from tests.support.gpu_host import GpuHost, address, xid

# Name, PCI device, PCI class and memory. The driver does not list a card that has no name.
A100 = ("NVIDIA A100 80GB PCIe", "20b5", "0x030200", 81920)
T400 = ("NVIDIA T400 4GB", "1ff2", "0x030000", 4096)
T4 = ("Tesla T4", "1eb8", "0x030200", 15360)
GT710 = (None, "128b", "0x030000", None)
FERMI = (None, "0dd8", "0x030000", None)


def uuid(index):
    return f"GPU-00000000-0000-0000-0000-{index:012}"


class MadeUpHost(GpuHost):
    def cards(self, *cards, fault=""):
        """`fault` goes into the report of the first card."""
        self.gpus()
        described = []
        for index, (name, device, kind, memory) in enumerate(cards):
            self.plug(address(index), device, kind)
            if name:
                driver = self.root / "sys/bus/pci/devices" / address(index) / "driver"
                driver.unlink(missing_ok=True)
                driver.symlink_to("nvidia")
                described.append(
                    f'<gpu id="0000{address(index).upper()}"><product_name>{name}</product_name>'
                    f"<uuid>{uuid(index)}</uuid><minor_number>{index}</minor_number>"
                    f"<fb_memory_usage><total>{memory} MiB</total></fb_memory_usage>{'' if index else fault}</gpu>"
                )
        self.write("smi.xml", f"<nvidia_smi_log>{''.join(described)}</nvidia_smi_log>")

    def facts(self, *entries):
        return facts.read(Host(self.root), ignoring=ignore_list.stated(Host(self.root), entries))

    def plan(self, *entries, health=None):
        return ignored_gpus.plan(
            Host(self.root), ignore_list.stated(Host(self.root), entries), self.facts(*entries), health
        )

    def ignore(self, *entries):
        """As site does."""
        for path, text in self.plan(*entries).files.items():
            self.write(path.lstrip("/"), text)

    def findings(self, dcgm_level=0):
        settings = Settings.of({})
        return rules.judge(observation.read(Host(self.root), settings, dcgm_level), settings).findings


@pytest.fixture
def host(tmp_path, monkeypatch):
    made = MadeUpHost(tmp_path)
    monkeypatch.setenv("PATH", made.path)
    monkeypatch.setattr(config, "PATH", tmp_path / "health.json")
    monkeypatch.setattr(cuda_check, "PROGRAM", "")
    return made


def test_a_display_card_beside_four_compute_cards_is_pointed_out_and_then_left_out(host):
    host.cards(*[A100] * 4, T400)
    [warning] = host.plan().warnings
    assert warning.startswith("The NVIDIA T400 4GB at 0000:1e:00.0 looks like a display card.")
    assert 'add "0000:1e:00.0" to gpufleet_ignored_gpus' in warning
    assert (host.plan().texts, bool(host.facts().kernel.display_gpus)) == ([], True)

    planned = host.plan("T400")
    assert planned.texts == ["ignore the NVIDIA T400 4GB at 0000:1e:00.0", "write /etc/gpufleet/ignored-gpus.json"]
    assert planned.warnings == []
    host.ignore("T400")
    found = facts.read(Host(host.root))
    assert [card.file for card in cards_of(found) if not card.ignored] == [f"/dev/nvidia{n}" for n in range(4)]
    assert [gpu.uuid for gpu in gpu_settings.save(host.host, found)] == [uuid(index) for index in range(4)]
    assert (bool(found.kernel.display_gpus), ignored_gpus.cuda_number_warnings(found)) == (False, [])
    assert [each["name"] for each in found.as_dict()["ignored_devices"]] == [T400[0]]
    assert host.plan("T400").texts == []
    assert host.plan().texts == [
        "stop ignoring the NVIDIA T400 4GB at 0000:1e:00.0",
        "remove /etc/gpufleet/ignored-gpus.json",
    ]


@pytest.mark.parametrize("cards", [[T400], [T400, T400], [A100, T4]])
def test_no_card_is_taken_for_a_display_card_without_a_greater_one(host, cards):
    host.cards(*cards)
    assert host.plan().warnings == []


def test_an_old_card_that_the_driver_does_not_list_says_how_to_ignore_it(host):
    host.cards(A100, GT710)
    [lost] = host.findings()
    assert (lost.check, lost.gpu) == ("gpu_lost", address(1))
    assert f'add "{address(1)}" to gpufleet_ignored_gpus' in lost.advice
    assert "gpufleet_ignored_gpus" in " ".join(host.facts().problems)
    host.ignore(address(1))
    assert (host.findings(), facts.read(Host(host.root)).answers) == ((), True)


def test_a_lost_card_among_its_equals_is_not_advised_away(host):
    host.cards(A100, (None, *A100[1:]))
    assert ["gpufleet_ignored_gpus" in each.advice for each in host.findings()] == [False]


def test_a_refusal_of_the_driver_names_the_cards_that_could_be_left_out(host):
    host.cards(T4, FERMI)
    with pytest.raises(Refusal) as refusal:
        hardware.by_device_id(0x0DD8)
    said = ignored_gpus.with_way_out(str(refusal.value), host.facts())
    assert said.endswith(f"add its PCI address to gpufleet_ignored_gpus. This host has 10de:0dd8 at {address(1)}.")
    assert ignored_gpus.with_way_out("No headers.", host.facts()) == "No headers."
    assert [card.pci_id for card in host.facts("10de:0dd8").own_devices] == ["10de:1eb8"]


def test_faults_of_an_ignored_card_do_not_count_and_those_of_others_do(host):
    host.cards(T400, A100, A100, fault="<gpu_recovery_action>Reset</gpu_recovery_action>")
    host.log(xid(79, gpu=0), xid(48, gpu=2))
    assert {each.gpu for each in host.findings()} == {address(0), address(2)}
    host.ignore("T400")
    assert [(each.check, each.gpu) for each in host.findings()] == [("xid_48", address(2))]
    assert facts.read(Host(host.root)).answers


def test_dcgms_numbers_count_the_ignored_card_too(host):
    host.cards(T400, A100, A100)
    host.ignore("T400")
    results = [{"entity_id": number, "status": "Fail", "warnings": "Made up."} for number in (0, 1)]
    tests = {"test_categories": [{"tests": [{"name": "memory", "results": results}]}]}
    host.program("dcgmi", f"echo '{json.dumps({'DCGM Diagnostic': tests})}'")
    assert [each.gpu for each in host.findings(dcgm_level=1)] == [address(1)]


def test_a_lost_ignored_card_is_a_fault_only_if_cuda_no_longer_starts(host, monkeypatch):
    host.cards(T400, A100, A100)
    host.ignore("T400")
    host.cards((None, *T400[1:]), A100, A100)
    lost = f"echo 'Unable to determine the device handle for GPU{address(0)}: GPU is lost.'; exit 15"
    host.program("nvidia-smi", f'[ "$3" = --id=1,2 ] && exec cat smi.xml; {lost}')
    host.log(xid(79, gpu=0))
    assert host.findings() == ()
    monkeypatch.setattr(cuda_check, "PROGRAM", "raise SystemExit('CUDA_ERROR_UNKNOWN (999)')")
    [finding] = host.findings()
    assert (finding.check, finding.severity) == ("gpu_lost", "error")
    assert "An ignored card has failed" in finding.message


@pytest.mark.parametrize("code", [15, 255])
def test_with_no_report_of_the_other_cards_a_host_is_not_healthy(host, code):
    host.cards(T400, A100)
    host.ignore("T400")
    host.program("nvidia-smi", f"echo 'Unable to determine the device handle for GPU{address(0)}: Error'; exit {code}")
    assert [each.severity for each in host.findings()] == ["error"]
    assert host.calls("nvidia-smi")[-1] == "-q -x --id=1"


def test_ignoring_every_card_is_refused_and_a_host_that_loses_the_rest_is_unhealthy(host):
    host.cards(T400, A100)
    with pytest.raises(Refusal, match=r"ignores every GPU of this host: NVIDIA T400 4GB at .*, NVIDIA A100"):
        host.plan("NVIDIA")
    host.ignore("T400")
    (host.root / "sys/bus/pci/devices" / address(1) / "vendor").unlink()
    host.cards(T400)
    assert ([each.check for each in host.findings()], facts.read(Host(host.root)).answers) == (["gpu_missing"], False)


def test_a_count_that_includes_the_ignored_card_is_refused_before_it_drains_the_host(host):
    host.cards(A100, T400)
    config.PATH.write_text(Config(checks={"expected_gpus": 2}).text)
    with pytest.raises(Refusal, match="expected_gpus is 2, and without its ignored cards this host has 1"):
        host.plan("T400")
    assert host.plan("T400", health=Config(checks={"expected_gpus": 1})).texts


def test_a_damaged_copy_is_written_anew(host):
    host.cards(A100, T400)
    host.write(ignore_list.PATH.lstrip("/"), "")
    assert (list(host.plan("T400").files), host.plan().removed_files) == ([ignore_list.PATH], [ignore_list.PATH])


def test_slurm_is_refused_where_cuda_would_give_its_jobs_the_ignored_card(host):
    host.cards(A100, A100)
    with pytest.raises(Refusal, match=f"would still run on the ignored .*NVreg_ExcludedGpus: {uuid(0)}"):
        cards_of(host.facts(address(0)))
    assert [card.ignored for card in cards_of(host.facts(address(1)))] == [False, True]
    host.cards((None, *A100[1:]), A100)
    assert [card.file for card in cards_of(host.facts(address(0)))] == ["/dev/nvidia1"]


@pytest.mark.parametrize(
    ("cards", "entry", "cause"),
    [([T400, A100], "T400", "CUDA_DEVICE_ORDER=PCI_BUS_ID"), ([T4, A100], "A100", "takes it for the faster card")],
)
def test_slurm_is_warned_where_cuda_might(host, cards, entry, cause):
    host.cards(*cards)
    assert cards_of(host.facts(entry))
    assert [cause in each for each in ignored_gpus.cuda_number_warnings(host.facts(entry))] == [True]


def test_the_ecs_filter_takes_only_the_ignored_gpus_out_of_the_agents_list(tmp_path):
    listed = {"DriverVersion": "580.95.05", "GPUIDs": [uuid(0), uuid(1)], "GPUMemoryMiB": {uuid(0): 1, uuid(1): 2}}
    file = tmp_path / "nvidia-gpu-info.json"
    command = [sys.executable, "-I", "-c", gpu_filter.SOURCE, file, uuid(1), uuid(7)]
    subprocess.run(command, check=True, timeout=60)
    assert not file.exists()
    file.write_text(json.dumps(listed))
    written = file.stat().st_mtime_ns
    subprocess.run(command, check=True, timeout=60)
    assert json.loads(file.read_text()) == {**listed, "GPUIDs": [uuid(0)], "GPUMemoryMiB": {uuid(0): 1}}
    assert file.stat().st_mtime_ns == written
