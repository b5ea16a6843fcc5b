"""A new host: previews, refusals, and the collection as it is shipped."""

import re

import pytest

from lab import cluster, package
from tests.support.on_lab import controller, gpu1, gpu2, gpu_job, restart_controller, role, shown, site


@pytest.fixture(scope="module", autouse=True)
def _bare_host():
    cluster.replace_node("gpu2", {"gpus": ["a40", "a40"]})
    controller.sh("scontrol delete nodename=gpu2")


def test_check_mode_shows_the_plan_and_changes_nothing():
    with gpu2.unchanged():
        run = site("gpu2", "--check", "--diff")
    assert run.changed
    assert "+Pin: version 580.95.05-*" in run.raw
    assert "install munge, slurmd, slurm-client" in run.said
    assert not any(noise in run.raw for noise in ("PGP", "#!/bin/sh", "censored", "Fail on"))
    assert len(run.raw.splitlines()) <= 200


def test_tags_choose_roles_and_the_summary_is_short():
    summary = ["ANSIBLE_STDOUT_CALLBACK=gpufleet.cluster.summary"]
    run = site("gpu2", "--check", "--skip-tags", "gpu_health", environment=summary)
    assert re.findall(r"(?m)^(\w+) on gpu2:$", run.raw) == ["nvidia_driver", "nvidia_container_toolkit", "slurm_node"]
    assert len(run.raw.splitlines()) <= 40


def test_an_unreachable_controller_stops_a_new_node_and_not_a_configured_one():
    controller.sh("systemctl stop ssh; pkill sshd || true")
    with controller.undoing("systemctl start ssh"):
        assert "The node's own slurm.conf is used" in site("gpu1").said
        assert "Ansible must reach it as root" in site("gpu2", ok=False).said


def test_slurm_node_alone_wants_a_driver_first():
    assert "Run the role nvidia_driver first" in role("slurm_node", "gpu2", ok=False).said


def test_what_a_plain_controller_lacks_comes_as_lines_before_any_change():
    gpu1.sh("systemctl stop slurmd")
    controller.sh("systemctl stop slurmctld; rm -r /var/lib/slurm/slurmctld/*")
    controller.sh("sed -i -E '/^(SelectType|GresTypes|MaxNodeCount|TreeWidth)=/d' /etc/slurm/slurm.conf")
    controller.write("/etc/slurm/extra.conf", "NodeName=cpu1 NodeAddr=127.0.0.1\nProlog=/usr/local/bin/prolog\n")
    restart_controller(awaited=())
    with gpu2.unchanged():
        run = site("gpu2", ok=False, nvidia_container_toolkit_version="1.18")
    assert "It has: 1.17.8, 1.19.1, 1.20.2" in run.said
    assert "runs /usr/local/bin/prolog with each job" in run.said
    gpu2.sh("install /bin/true /usr/local/bin/prolog")
    lines = re.search(r"restart slurmctld: (GresTypes=gpu .*?) slurm.conf runs", run.said)[1].split()
    assert "MaxNodeCount=128" in lines
    # The next test shows that these lines are enough.
    controller.sh(f"printf '%s\\n' {' '.join(lines)} >> /etc/slurm/slurm.conf")
    restart_controller(awaited=())


def test_the_installed_tarball_takes_it_to_a_job(tmp_path):
    package.install(tmp_path)
    run = site(
        "gpu2", "-vvv", environment=[f"ANSIBLE_COLLECTIONS_PATH={tmp_path}", "PYTHONPATH="], slurm_node_controller=""
    )
    assert f"included: {tmp_path}" in run.raw
    assert run.module_runs("gpu2") == 3
    assert "Gres=gpu:a40:2" in shown(gpu2)
    assert gpu_job(gpu2) == "0"
    assert not any("fabricmanager" in name for name in gpu2.driver_packages()), "a bridge is not a switch"
