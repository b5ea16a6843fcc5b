"""Drift planted by hand is repaired, and no job pays for it."""

import json

from tests.support.on_lab import controller, gpu1, gpu2, gpu_job, restart_controller, running_job, shown, site, state

PIN = "/etc/apt/preferences.d/00-gpufleet-nvidia-driver.pref"
CONFIG = "/etc/docker/daemon.json"
KEY = "/etc/munge/munge.key"


def test_a_removed_pin_an_edited_daemon_json_and_a_stopped_slurmd_are_repaired_under_a_job():
    pin, config, docker = gpu1.text(PIN), json.loads(gpu1.text(CONFIG)), gpu1.invocation("docker")
    with running_job(gpu1):
        gpu1.write(CONFIG, json.dumps({**config, "default-runtime": "runc", "labels": ["secret=hunter2"]}))
        gpu1.sh(f"rm {PIN}; chmod 640 {CONFIG}; systemctl reload docker; systemctl stop slurmd")
        with gpu1.unchanged():
            preview = site("gpu1", "--check", "--diff")
        assert "+Pin: version 580.95.05-*" in preview.raw
        assert '+  "default-runtime": "nvidia"' in preview.raw
        assert "start slurmd" in preview.raw
        assert "hunter2" not in preview.raw
        assert site("gpu1").changed
        assert gpu_job(gpu1) in ("0", "1")
    assert gpu1.text(PIN) == pin
    assert json.loads(gpu1.text(CONFIG)) == {**config, "labels": ["secret=hunter2"]}
    assert gpu1.host.file(CONFIG).mode == 0o640
    assert (gpu1.sh("docker info --format '{{.DefaultRuntime}}'"), gpu1.invocation("docker")) == ("nvidia", docker)
    assert not site("gpu1").changed


def test_needrestart_restarts_neither_slurmd_nor_docker():
    # A replaced program is what makes needrestart act.
    for program in ("$(readlink -f /usr/sbin/slurmd)", "/usr/sbin/dockerd"):
        gpu1.sh(f"cp -p {program} /tmp/program; mv /tmp/program {program}")
    assert "slurmd.service" in gpu1.sh("needrestart -b -r l")
    with running_job(gpu1):
        before = gpu1.invocation("slurmd"), gpu1.invocation("docker")
        site("gpu1", nvidia_container_toolkit_version="1.20")
        assert gpu1.host.package("nvidia-container-toolkit").version == "1.20.2-1"
        assert (gpu1.invocation("slurmd"), gpu1.invocation("docker")) == before


def test_a_new_munge_key_and_config_reach_a_busy_and_an_idle_node():
    with running_job(gpu1):
        busy_slurmd = gpu1.invocation("slurmd")
        controller.sh(f"head -c 128 /dev/urandom > {KEY}; systemctl restart munge")
        controller.sh("echo 'Include extra.conf' >> /etc/slurm/slurm.conf; echo '# none' > /etc/slurm/extra.conf")
        run = site("slurm_nodes", "-vvv", "--diff")
        assert controller.sh(f"base64 -w0 {KEY}")[:40] not in run.raw
        assert gpu1.invocation("slurmd") == busy_slurmd
        restart_controller()
        assert gpu_job(gpu1) in ("0", "1")
    assert gpu1.text("/etc/slurm/extra.conf") == "# none\n"
    munge, slurmd = (
        int(gpu2.sh(f"systemctl show --value -p ExecMainStartTimestampMonotonic {unit}"))
        for unit in ("munge", "slurmd")
    )
    assert munge < slurmd
    assert gpu_job(gpu2) == "0"


def test_a_key_that_the_controller_does_not_use_yet_is_put_back():
    working = gpu2.host.file(KEY).sha256sum
    controller.sh(f"cp -p {KEY} /root/key; head -c 128 /dev/urandom > {KEY}")
    with controller.undoing(f"cp -p /root/key {KEY}"):
        assert "cannot talk to its controller" in site("gpu2", ok=False).said
    assert gpu2.host.file(KEY).sha256sum == working
    assert gpu_job(gpu2) == "0"


def test_autodetect_without_its_plugin_becomes_explicit_lines_and_other_lines_stay():
    gpu2.write("/etc/slurm/gres.conf", "# the site's note\nAutoDetect=nvml\n")
    site("gpu2")
    assert gpu2.text("/etc/slurm/gres.conf") == "# the site's note\nName=gpu Type=v100 File=/dev/nvidia0\n"
    assert gpu_job(gpu2) == "0"


def test_new_features_wait_for_the_job_and_then_keep_an_admins_drain():
    with running_job(gpu1) as job:
        run = site("gpu1", slurm_node_features="fast, ib")
        assert not run.changed
        assert f"has Slurm job {job}, so this waits" in run.said
    controller.sh("scontrol update nodename=gpu1 state=drain reason='fan 3 rattles'")
    site("gpu1", slurm_node_features="fast, ib")
    assert "AvailableFeatures=fast,ib" in shown(gpu1)
    assert "DRAIN" in state(gpu1)
    assert "Reason=fan 3 rattles [" in shown(gpu1)
    assert "DRAIN" not in gpu1.text("/etc/default/slurmd")
    controller.sh("scontrol update nodename=gpu1 state=resume")
    assert not site("gpu1").changed


def test_a_run_killed_after_deleting_the_node_is_finished_with_its_drain():
    record = {"format": 1, "held_node": None, "reason_to_restore": "burn-in", "stale_services": []}
    gpu2.write("/var/lib/gpufleet/maintenance.json", json.dumps(record))
    gpu2.sh("systemctl stop slurmd; scontrol delete nodename=gpu2")
    site("gpu2")
    assert "Reason=burn-in [" in shown(gpu2)
    assert not gpu2.host.file("/var/lib/gpufleet/maintenance.json").exists
    controller.sh("scontrol update nodename=gpu2 state=resume")
