"""Runs that meet on one node, and one that is killed while apt works."""

import contextlib
import re

from tests.support.on_fleet import Running, driver, play
from tests.support.on_lab import controller, eventually, gpu1, gpu_job, shown, state

HOLD, PAUSED = "/var/lib/gpufleet/node-hold.json", "/run/apt-paused"


def replacement():
    version = "550.90.07" if driver(gpu1) != "550.90.07" else "580.65.06"
    return {"nvidia_driver_version": version, "nvidia_driver_allow_replace": True, "nvidia_driver_allow_reboot": True}


@contextlib.contextmanager
def paused_apt():
    hook = "/etc/apt/apt.conf.d/pause"
    gpu1.write(hook, f'DPkg::Pre-Invoke {{"touch {PAUSED}; while test -e {hook}; do sleep 0.2; done";}};\n')
    with gpu1.undoing(f"rm {hook}"):
        yield lambda: gpu1.host.file(PAUSED).exists


def test_a_job_that_starts_between_the_plan_and_the_drain_is_named_and_left_alone():
    started = 'test -n "$(squeue -h -w gpu1 -t running)"'
    job = f"sbatch -J late -o /dev/null -w gpu1 --gres=gpu:1 --wrap 'sleep 300'; until {started}; do sleep 0.2; done"
    wrapper = "/usr/local/sbin/scontrol"
    gpu1.write(wrapper, f'#!/bin/sh\ncase "$*" in *state=DRAIN*) {job};; esac\nexec /usr/bin/scontrol "$@"\n')
    before = gpu1.driver_packages()
    with gpu1.undoing(f"rm {wrapper}; scancel -n late"):
        gpu1.sh(f"chmod +x {wrapper}")
        said = play("site", "-l", "gpu1", ok=False, **replacement()).said
        running = controller.sh("squeue -h -n late -t running -o %i")
    assert f"since the plan, which rules out replacing the NVIDIA driver: Slurm job {running}." in said
    assert ("DRAIN" in state(gpu1), gpu1.host.file(HOLD).exists, gpu1.driver_packages()) == (False, False, before)
    eventually(lambda: not controller.sh("squeue -h -w gpu1"))


def test_a_node_is_its_runs_until_that_run_and_its_apt_have_both_ended():
    variables = replacement()
    with contextlib.ExitStack() as runs:
        with paused_apt() as is_paused:
            with Running("site", "-l", "gpu1", **variables) as first:
                first.until(is_paused)
                job = controller.sh("sbatch --parsable -o /dev/null -w gpu1 --gres=gpu:1 --wrap nvidia-smi")
                holder = rf"gpu1 is held by site, run by \S+ \(process {first.process.pid}\), since 20"
                assert re.search(holder, play("site", "-l", "gpu1", ok=False).said)
                resume = play("resume_nodes", "-l", "gpu1", ok=False, node_maintenance_force=True)
                assert re.search(holder, resume.said)
            last = runs.enter_context(Running("site", "-l", "gpu1", **variables))
            last.until(lambda: re.search(r"under way: apt-get \(process \d+\)\. This run waits", last.raw))
            assert "Reason=gpufleet site: replacing the NVIDIA driver" in shown(gpu1)
            assert controller.sh(f"squeue -h -j {job} -o %T") == "PENDING"
        last.finish()
    eventually(lambda: "JobState=COMPLETED" in controller.sh(f"scontrol show job {job}"))
    assert {"ExitCode=0:0", "Restarts=0"} <= set(controller.sh(f"scontrol show job {job}").split())
    assert (driver(gpu1), gpu_job(gpu1), gpu1.host.file(HOLD).exists) == (
        variables["nvidia_driver_version"],
        "0",
        False,
    )
