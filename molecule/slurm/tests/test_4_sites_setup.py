"""A bare node joins a site that has its own name for it, a topology, a plugin and a gres.conf."""

import json
import re
import subprocess

import pytest

from lab import cluster
from lab.settings import CHECKOUT, INVENTORY
from tests.support import on_lab, spank
from tests.support.on_lab import controller, eventually, restart_controller, run_ansible

NEWCOMER = ("-i", CHECKOUT / "molecule" / "slurm" / "inventory" / "newcomer.yml")
NAME, PLUGIN, PYXIS_CONF = "rack1-a", "/usr/local/lib/spank_pyxis.so", "/etc/slurm/plugstack.conf.d/pyxis.conf"
# In the order of the minor numbers, which is not that of the bus.
GRES = r"# Z\374rich\nNodeName=rack1-a,rack2-a Name=gpu Type=big File=/dev/nvidia[0-1] Flags=nvidia_gpu_env\n"
SITE = f"""TopologyPlugin=topology/tree
AccountingStoragePass=/run/munge/munge.socket.2
NodeName={NAME} NodeHostname=gpu4 CPUs=1 RealMemory=500 Gres=gpu:big:2
"""
gpu4 = on_lab.Node("gpu4")


def site(*options, **variables):
    return on_lab.site("gpu4", *NEWCOMER, *options, **variables)


def role(*options, **variables):
    return on_lab.role("slurm_node", "gpu4", *NEWCOMER, *options, **variables)


def playbook(name, **variables):
    argv = ["ansible-playbook", f"gpufleet.cluster.{name}", "-i", INVENTORY, *NEWCOMER, "-l", "gpu4"]
    return run_ansible([*argv, "-e", json.dumps(variables)], ok=True)


def audit(folder):
    playbook("audit_fleet", gpu_audit_output_dir=str(folder))
    return json.loads((folder / "audit.json").read_text())["hosts"][0]


def shown(name=NAME):
    return controller.sh(f"scontrol show node {name}")


def job(command, name=NAME, gres="gpu:big:2"):
    eventually(lambda: not re.search("NOT_RESPONDING|UNKNOWN", shown(name)))
    return controller.sh(f"timeout 60 srun -w {name} --gres={gres} {command}")


def install_plugin(node, release, folder):
    spank.build(folder / "plugin.so", release)
    subprocess.run(["docker", "cp", folder / "plugin.so", f"{cluster.container(node.name)}:{PLUGIN}"], check=True)


@pytest.fixture(scope="module", autouse=True)
def _site(tmp_path_factory):
    install_plugin(controller, controller.sh("scontrol -V"), tmp_path_factory.mktemp("plugin"))
    controller.write(PYXIS_CONF, f"required {PLUGIN} first\n")
    controller.write("/etc/slurm/topology.conf", "SwitchName=leaf1 Nodes=gpu[1-3]\nSwitchName=top Switches=leaf1\n")
    controller.write("/etc/slurm/rack.conf", SITE)
    controller.sh("echo Include rack.conf >> /etc/slurm/slurm.conf")
    restart_controller(())
    gpu4.sh(f"mkdir -p /etc/slurm; printf '{GRES}' > /etc/slurm/gres.conf")


def test_a_node_that_could_run_no_job_or_no_container_is_refused_before_any_change():
    with gpu4.unchanged():
        said = site(ok=False).said
    assert f"SwitchName=leaf1 Nodes=gpu[1-3],{NAME}" in said
    assert f"{PLUGIN}, which is not on this host. Jobs that ask for a container would run on the bare host" in said


def test_the_diff_of_a_bare_node_has_slurm_conf_and_gres_conf_and_no_password(tmp_path):
    controller.sh(f"sed -i 's/gpu.1-3./&,{NAME}/' /etc/slurm/topology.conf")
    restart_controller(())
    install_plugin(gpu4, controller.sh("scontrol -V"), tmp_path)
    gpu4.sh("mv /etc/slurm/gres.conf /root/")
    with gpu4.undoing("mv /root/gres.conf /etc/slurm/"):
        shown_diff = site("--check", "--diff").raw
    for line in ("ClusterName=lab", "AccountingStoragePass=********", f"required {PLUGIN} first", "Name=gpu Type="):
        assert f"\n+{line}" in shown_diff
    assert "munge.socket" not in shown_diff


def test_it_joins_under_slurms_name_with_its_own_gres_conf_and_runs_a_job_with_the_plugin():
    gres = gpu4.sh("sha256sum /etc/slurm/gres.conf")
    with controller.unchanged():
        assert "Jobs are not confined to their GPUs" in site().said
    assert job("printenv CUDA_VISIBLE_DEVICES PYXIS").split() == ["0,1", "first"]
    assert gpu4.sh("sha256sum /etc/slurm/gres.conf") == gres
    assert not role().changed
    assert not role(registration="verify").changed


def test_drains_the_health_check_and_the_audit_know_it_by_that_name(tmp_path):
    playbook("drain_nodes", node_maintenance_reason="new fan")
    assert "Reason=gpufleet: new fan" in shown()
    playbook("resume_nodes")
    gpu4.set_hardware(fallen_off_bus=True)
    gpu4.sh("systemctl start gpufleet-health.service || true")
    assert "Reason=gpufleet health: GPU 0000:1a:00.0" in shown()
    assert audit(tmp_path)["scheduler_state"] == "drained"
    gpu4.set_hardware(fallen_off_bus=False)
    gpu4.sh(f"lab-gpu clear-log; scontrol update nodename={NAME} state=resume; systemctl start gpufleet-health.service")


def test_our_copies_follow_the_controller_once_the_node_is_idle(tmp_path):
    controller.sh(f"echo ConstrainDevices=yes >> /etc/slurm/cgroup.conf; sed -i s/first/second/ {PYXIS_CONF}")
    (drift,) = (each["message"] for each in audit(tmp_path)["problems"] if each["kind"] == "drift")
    assert "copy /etc/slurm/cgroup.conf from controller" in drift
    assert "\n+ConstrainDevices=yes" in role("--check", "--diff").raw
    running = controller.sh(f"sbatch --parsable -o /dev/null -w {NAME} --gres=gpu:1 --wrap 'sleep 3600'")
    with controller.undoing(f"scancel {running}"):
        eventually(lambda: gpu4.host.run("pgrep -f '^sleep 3600'").succeeded)
        with gpu4.unchanged():
            assert "waits for a run that finds it free: cgroup.conf" in role().said
    eventually(lambda: not controller.sh(f"squeue -h -w {NAME}"))
    role()
    assert gpu4.text("/etc/slurm/cgroup.conf") == controller.text("/etc/slurm/cgroup.conf")
    assert job("printenv PYXIS") == "second"


def test_a_node_in_service_is_warned_of_its_own_file_and_of_a_plugin_that_it_cannot_load(tmp_path):
    gpu4.sh("echo ConstrainRAMSpace=no >> /etc/slurm/cgroup.conf")
    controller.sh(f"cp {PLUGIN} /usr/local/lib/new.so; echo required /usr/local/lib/new.so >> {PYXIS_CONF}")
    gpu4.sh("touch /usr/local/lib/new.so")
    with gpu4.unchanged():
        said = role().said
    assert "cgroup.conf differs from the controller's, and is left as this node's own" in said
    assert "/usr/local/lib/new.so, which does not load here" in said
    controller.sh(f"rm {PYXIS_CONF}")
    role()
    assert job("sh -c 'echo ${PYXIS-none}'") == "none"


def test_a_max_q_registers_by_the_real_nvml_plugin_and_runs_a_job():
    gpu4.sh("systemctl stop slurmd; apt-get -y install slurm-wlm-nvml-plugin")
    gpu4.sh("echo AutoDetect=nvml > /etc/slurm/gres.conf")
    controller.sh("sed -i /rack.conf/d /etc/slurm/slurm.conf; rm /etc/slurm/topology.conf")
    restart_controller(())
    role(registration="dynamic")
    kind = "rtx_pro_6000_blackwell_max-q_workstation_edition"
    assert f"Gres=gpu:{kind}:2" in shown("gpu4")
    assert gpu4.text("/etc/slurm/gres.conf") == "AutoDetect=nvml\n"
    assert job("printenv CUDA_VISIBLE_DEVICES", "gpu4", f"gpu:{kind}:2") == "0,1"
    assert "Max-Q" in job("nvidia-smi -L", "gpu4", "gpu:1")
    assert not role(registration="verify").changed
