"""A Slurm node with Docker: the way there, the way back, and all that may stand in the way."""

import json

from lab import cluster
from lab.settings import CHECKOUT
from tests.support.on_lab import controller, eventually, gpu_job, restart_controller, running_job
from tests.support.on_upgrade import FIRST, NEW, OLD, RECORD, STORE, gpu1

SPECS = "cat /etc/cdi/* /var/run/cdi/*"
SOURCES = "/etc/apt/sources.list.d"
# Kills the change the first time that it is seen at each step, as a crash would.
KILLER = """import contextlib, glob, json, os, time
def change():
    for link in glob.glob("/proc/[0-9]*/fd/*"):
        with contextlib.suppress(OSError):
            if os.readlink(link) == "/run/gpufleet/driver.lock":
                return int(link.split("/")[2])
seen, pid = set(), None
while True:
    time.sleep(0.002 if pid else 0.02)
    pid = pid or change()
    with contextlib.suppress(OSError):
        step = json.load(open("/var/lib/gpufleet/maintenance.json"))["upgrade"]["step"]
        if pid and step not in seen:
            os.kill(pid, 9)
            seen.add(step)
            pid = None
            time.sleep(0.2)
"""


def test_under_a_job_it_plans_and_downloads_and_changes_nothing():
    with running_job(gpu1):
        with gpu1.unchanged():
            plan = gpu1.act("plan", OLD, "--check", toolkit="1.20.2")
        assert (plan["work"], plan["cards"], plan["faults"]) == (True, "T4", [])
        versions = [plan[key] for key in ("driver_from", "driver_to", "toolkit_from", "toolkit_to")]
        assert versions == [FIRST, OLD, "1.19.1", "1.20.2"]

        before = gpu1.snapshot()
        assert gpu1.act("download", OLD, toolkit="1.20.2")["changed"]
        assert all(line.startswith(STORE) for line in gpu1.snapshot() ^ before)
        assert {f"libcuda1_{FIRST}-1.deb", f"libcuda1_{OLD}-1.deb"} <= set(gpu1.sh(f"ls {STORE}").split())

        status = gpu1.act("run", OLD, toolkit="1.20.2")
        assert status["phase"] == "busy"
        assert "job" in status["message"]
        assert gpu1.runs(FIRST)


def test_a_driver_that_fails_on_the_card_goes_back_with_no_repository():
    # The initramfs holds a copy of the module, and the repositories go away with the first change.
    gpu1.program("update-initramfs", "lab-gpu initramfs")
    gpu1.sh("update-initramfs")
    gpu1.write("/etc/apt/apt.conf.d/cut", f'DPkg::Pre-Invoke {{"mv {SOURCES} {SOURCES}.away || true";}};\n')
    packages, pins = gpu1.driver_packages(), gpu1.sh("cat /etc/apt/preferences.d/*")

    with (
        gpu1.hardware(bad_drivers={OLD: "ecc"}),
        gpu1.undoing(f"rm /etc/apt/apt.conf.d/cut; mv {SOURCES}.away {SOURCES}"),
    ):
        message = gpu1.change(OLD, "rolled_back", toolkit="1.20.2")
    assert "The health checks fail" in message
    assert (gpu1.driver_packages(), gpu1.sh("cat /etc/apt/preferences.d/*")) == (packages, pins)
    assert gpu1.runs(FIRST)
    assert FIRST in gpu1.sh("cat /boot/initrd.img-*")
    assert not gpu1.site(FIRST, "1.19.1").changed


def test_an_upgrade_brings_along_what_depends_on_the_driver_and_outlasts_a_reboot():
    gpu1.write("/usr/local/lib/nvidia-ctk.py", (CHECKOUT / "tests/support/fake_nvidia_ctk.py").read_text())
    gpu1.program("nvidia-ctk", 'exec python3 /usr/local/lib/nvidia-ctk.py "$@"')
    gpu1.sh("""nvidia-ctk cdi generate --output=/var/run/cdi/nvidia.yaml
        nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml --device-name-strategy=type-index \
            --disable-hook=enable-cuda-compat""")
    specs = gpu1.sh(SPECS)
    # As needrestart does.
    gpu1.write(
        "/etc/apt/apt.conf.d/restart", 'DPkg::Post-Invoke {"[ $NEEDRESTART_SUSPEND ] || touch /run/restarted";};\n'
    )
    # The GPUs come back under other minor numbers.
    gpu1.program("update-initramfs", "lab-gpu initramfs; lab-gpu set '{\"minors_in_pci_order\": true}'")
    gpu1.sh("modprobe nvidia_uvm nvidia_drm")

    with gpu1.hardware(udev_reloads=True), gpu1.holder("dcgm-exporter"):
        exporter = gpu1.invocation("dcgm-exporter")
        gpu1.change(OLD, toolkit="1.20.2", validate_command="sh -c 'nvidia-smi | tee /run/validated'")
        assert gpu1.invocation("dcgm-exporter") not in ("", exporter)

    assert gpu1.runs(OLD)
    assert OLD in gpu1.text("/run/validated")
    assert {"nvidia_uvm", "nvidia_modeset", "nvidia_drm"} <= set(gpu1.sh("ls /sys/module").split())
    assert gpu1.sh(SPECS) == specs.replace(FIRST, OLD) != specs
    assert not any(gpu1.host.file(path).exists for path in ("/run/restarted", RECORD, STORE))
    assert not gpu1.site(OLD, "1.20.2").changed
    assert not gpu1.act("plan", OLD, toolkit="1.20.2")["work"]
    assert gpu_job(gpu1) == "0"

    controller.sh("scontrol update nodename=gpu1 state=drain reason=upgrade")
    cluster.reboot("gpu1")
    assert gpu1.runs(OLD)


def test_an_unknown_holder_is_named_and_nothing_is_stopped():
    gpu1.sh("tar -C / -c bin/busybox | docker import - busybox")
    # It asks Docker for no GPU, and has one open all the same.
    probe = "-v /dev/nvidia0:/dev/nvidia0 --network none busybox busybox sh -c 'exec busybox sleep 999 </dev/nvidia0'"
    with gpu1.holder("miner"), gpu1.undoing("docker rm -f probe"):
        container = gpu1.sh(f"docker run -d --name probe {probe}")[:12]
        services = [gpu1.invocation(unit) for unit in ("miner", "nvidia-persistenced")]
        message = gpu1.change(NEW, "blocked")
        assert "(sleep) of miner.service" in message
        assert f"in container {container}" in message
        assert container in gpu1.sh("docker ps -q")
        assert [gpu1.invocation(unit) for unit in ("miner", "nvidia-persistenced")] == services
    assert gpu1.runs(OLD)


def test_killed_at_each_step_it_is_finished_by_starting_it_again():
    target, steps = gpu1.other(), []
    gpu1.write("/run/killer.py", KILLER)
    gpu1.sh("systemd-run --unit killer --nice=-10 python3 /run/killer.py")
    with gpu1.undoing("systemctl stop killer"):
        while len(steps) < 15:
            gpu1.start(target, run=f"run{len(steps)}")
            eventually(lambda: gpu1.host.run(f"grep run{len(steps)} {RECORD}").succeeded)
            gpu1.sh("timeout 120 flock -s /run/gpufleet/upgrade.lock true")
            if (upgrade := json.loads(gpu1.text(RECORD))["upgrade"])["phase"] != "working":
                break
            steps.append(upgrade["step"])
            if upgrade["step"] == "build":
                assert gpu1.act("close")["phase"] == "interrupted"
                assert "upgrade of this host is unfinished" in gpu1.site(target, ok=False).said
                assert gpu1.act("plan", target)["work"]

    assert {"plan", "stop", "unload", "install", "build", "reload", "load", "containers", "start", "prove"} <= set(
        steps
    )
    assert gpu1.act("status")["phase"] == "upgraded"
    assert gpu1.act("close")["phase"] == "none"
    assert gpu1.runs(target)
    assert gpu1.sh("systemctl is-active nvidia-persistenced slurmd").split() == ["active"] * 2


def test_a_stuck_module_leaves_it_broken_until_a_run_may_reboot():
    former, target = gpu1.loaded_driver()[0], gpu1.other()
    gpu1.sh("modprobe nvidia_uvm")
    with gpu1.hardware(stuck_module="nvidia_uvm"):
        status = gpu1.act("run", target, run="first")
    assert status["phase"] == "broken"
    assert "nvidia_uvm is stuck unloading" in status["message"]
    assert gpu1.driver_versions() == {former}
    assert not gpu1.act("run", target, run="first")["changed"]
    assert "Set nvidia_driver_allow_reboot" in gpu1.refusal(target)

    allowed = {"run": "second", "driver": {"allow_reboot": True}}
    with gpu1.rebooting():
        gpu1.start(target, **allowed)
    assert gpu1.act("status")["phase"] == "interrupted"
    gpu1.change(target, **allowed)
    assert gpu1.runs(target)
    assert gpu1.sh("systemctl is-active nvidia-persistenced slurmd").split() == ["active"] * 2


def test_a_parallelcluster_node_is_refused():
    config = "/etc/slurm/slurm.conf"
    controller.sh(f"sed -i.plain '$a ResumeProgram=/opt/parallelcluster/scripts/slurm/slurm_resume' {config}")
    with controller.undoing(f"mv {config}.plain {config}; systemctl restart slurmctld"):
        restart_controller(awaited=())
        assert "ParallelCluster compute node" in gpu1.refusal(gpu1.other())
