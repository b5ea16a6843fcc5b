"""What site leaves behind. The files of a scenario run in order, on the same nodes."""

import json
import re

import pytest

from lab.settings import INVENTORY
from tests.support.on_lab import controller, gpu1, gpu2, gpu_job, module, run_ansible, shown, site, state

both = pytest.mark.parametrize("node", [gpu1, gpu2], ids=lambda node: node.name)


@both
def test_a_gpu_job_runs(node):
    assert gpu_job(node) == "0"
    assert state(node) <= {"IDLE", "COMPLETING", "DYNAMIC_NORM"}


def test_the_controller_shows_each_nodes_cards():
    assert "Gres=gpu:t4:2" in shown(gpu1)
    assert "Gres=gpu:v100:1" in shown(gpu2)
    assert gpu_job(gpu1, gpus=2) == "0,1"


def test_gres_lines_are_in_pci_order_with_files_by_minor_number():
    assert gpu1.text("/etc/slurm/gres.conf").splitlines() == [
        "Name=gpu Type=t4 File=/dev/nvidia1",
        "Name=gpu Type=t4 File=/dev/nvidia0",
    ]


@pytest.mark.parametrize(("node", "kernel_module"), [(gpu1, "open"), (gpu2, "proprietary")], ids=["t4", "v100"])
def test_the_driver_suits_the_card_and_answers(node, kernel_module):
    facts = module("nvidia_gpu_facts", node.name)["ansible_facts"]["nvidia_gpu"]
    expected = {"loaded": "580.95.05", "installed": "580.95.05", "kernel_module": kernel_module, "cuda_version": "13.0"}
    assert facts["driver"] == expected
    assert facts["problems"] == []
    assert set(node.driver_packages().values()) == {"580.95.05-1"}


@both
def test_services_run_and_return_after_a_reboot(node):
    for name in ("nvidia-persistenced", "docker", "munge", "slurmd"):
        assert node.host.service(name).is_running, name
        assert node.host.service(name).is_enabled, name


@both
def test_nvidia_is_dockers_default_and_other_settings_stay(node):
    assert node.sh("docker info --format '{{.DefaultRuntime}}'") == "nvidia"
    assert json.loads(node.text("/etc/docker/daemon.json"))["storage-driver"] == "vfs"


def test_the_container_from_before_is_still_up_and_a_new_one_gets_nvidia():
    assert gpu1.sh("docker inspect --format '{{.State.Running}} {{.HostConfig.Runtime}}' early") == "true runc"
    gpu1.sh("docker run --name late --network none busybox busybox true")
    assert gpu1.sh("docker inspect --format '{{.HostConfig.Runtime}}' late") == "nvidia"


def test_slurmd_options_are_in_the_file_that_its_unit_names():
    assert re.search(r"(?m)^SLURMD_OPTIONS=.*-Z.*Gres=gpu:t4:2", gpu1.text("/etc/default/slurmd"))


def test_slurmd_never_started_without_its_config():
    assert "DNS SRV" not in gpu2.sh("journalctl --unit slurmd")


def test_the_munge_key_is_the_controllers_and_private():
    key = "/etc/munge/munge.key"
    assert gpu1.host.file(key).sha256sum == controller.host.file(key).sha256sum
    assert gpu1.host.file(key).user == "munge"
    assert gpu1.host.file(key).mode & 0o077 == 0


def test_a_converged_node_costs_two_module_runs():
    run = site("gpu1", "-vvv")
    assert (run.module_runs("controller"), run.module_runs("gpu1")) == (1, 1)
    assert not run.changed


def test_an_audit_asks_the_gpu_docker_and_the_controller_each_question_once(tmp_path):
    programs = ["docker", "nvidia-smi", "scontrol", "squeue"]
    for program in programs:
        # Not the calls of the health check's timer.
        note = f'[ -z "$SUDO_USER" ] || echo {program} "$1" >> /tmp/asked'
        counting = f'#!/bin/sh\n{note}\nexec /usr/bin/{program} "$@"\n'
        gpu1.write(f"/usr/local/bin/{program}", counting)
        gpu1.sh(f"chmod +x /usr/local/bin/{program}")
    try:
        options = ["-i", INVENTORY, "-l", "gpu1", "-e", f"gpu_audit_output_dir={tmp_path}"]
        run_ansible(["ansible-playbook", "gpufleet.cluster.audit_fleet", *options], ok=True)
    finally:
        gpu1.sh(f"cd /usr/local/bin && rm {' '.join(programs)}")
    asked = sorted(line.split() for line in gpu1.sh("cat /tmp/asked").splitlines())
    assert [each[0] for each in asked if each[0] != "nvidia-smi"] == ["docker", "scontrol", "squeue"]
    # The XML has neither the infoROM's state, which only the plain command checks, nor the links.
    assert [each[1:] for each in asked if each[0] == "nvidia-smi"] == [[], ["-q"], ["nvlink"]]


def test_check_mode_on_a_converged_node_shows_and_changes_nothing():
    with gpu1.unchanged():
        run = site("gpu1", "--check", "--diff")
    assert not run.changed
    # A container cannot give jobs cgroups of their own.
    assert run.raw.count("WARNING") == run.said.count("Jobs are not confined to their GPUs") == 1
