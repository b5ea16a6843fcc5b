import json

import pytest

from tests.support.on_lab import eventually, gpu1, gpu2, module, role, site

CONFIG = "/etc/docker/daemon.json"
DROP_IN = "/etc/systemd/system/docker.service.d/flags.conf"
IMAGES_RUNTIME = "/etc/docker-runtimes.d/nvidia"
FLAGS_FROM_SYSCONFIG = """[Service]
EnvironmentFile=/etc/sysconfig/docker
ExecStart=
ExecStart=/usr/sbin/dockerd -H fd:// $OPTIONS
"""


def default_runtime(node):
    return node.sh("docker info --format '{{.DefaultRuntime}}'")


def runtimes(node):
    return json.loads(node.sh("docker info --format '{{json .Runtimes}}'"))


def restart_docker(node):
    node.sh("systemctl daemon-reload; systemctl reset-failed docker; systemctl restart docker")


def test_going_back_to_runc_needs_no_restart():
    before = gpu1.invocation("docker")
    assert module("docker_runtime", "gpu1", "--check", default=False)["changed"]
    assert default_runtime(gpu1) == "nvidia"
    assert module("docker_runtime", "gpu1", default=False)["daemon_action"] == "reload"
    assert default_runtime(gpu1) == "runc"
    assert module("docker_runtime", "gpu1", state="absent")["changed"]
    assert "nvidia" not in runtimes(gpu1)
    module("docker_runtime", "gpu1", default=True)
    assert (default_runtime(gpu1), gpu1.invocation("docker")) == ("nvidia", before)


def test_a_missing_program_is_refused_before_docker_is_touched():
    with gpu1.unchanged():
        result = module("docker_runtime", "gpu1", ok=False, name="other", executable="/opt/none", default=True)
    assert "/opt/none does not exist" in result["msg"]
    assert default_runtime(gpu1) == "nvidia"


def test_a_rejected_config_is_put_back():
    good = gpu1.text(CONFIG)
    bad = json.dumps({**json.loads(good), "max-concurrent-downloads": -1})
    gpu1.write(CONFIG, bad)
    result = module("docker_runtime", "gpu1", ok=False, default=False)
    left = gpu1.text(CONFIG)
    gpu1.write(CONFIG, good)
    assert left == bad
    assert "max concurrent downloads" in result["msg"]


def test_running_gpu_containers_get_no_daemon_reload_without_the_opt_in():
    def reloads():
        return gpu1.sh("journalctl _PID=1 --output=cat | grep -c ^Reloading || true")

    gpu1.sh("docker run -d --name training --network none -e NVIDIA_VISIBLE_DEVICES=all busybox busybox sleep 3600")
    with gpu1.undoing("docker rm -f training"):
        before = reloads()
        with gpu1.unchanged():
            assert not site("gpu1").changed
            refused = site("gpu1", ok=False, nvidia_container_toolkit_version="1.19.1")
        assert "off from their GPUs: training" in refused.said
        assert reloads() == before
        role("nvidia_container_toolkit", "gpu1", version="1.19.1", allow_restart="true")
        assert reloads() != before
        assert gpu1.host.package("libnvidia-container1").version == "1.19.1-1"


@pytest.fixture
def start_docker_with():
    original = gpu2.text(CONFIG)
    bare = {key: value for key, value in json.loads(original).items() if key not in ("runtimes", "default-runtime")}

    def start(flags):
        gpu2.sh(f"install -D /usr/bin/nvidia-container-runtime {IMAGES_RUNTIME}")
        gpu2.write(CONFIG, json.dumps(bare))
        gpu2.write("/etc/sysconfig/docker", f'OPTIONS="{flags}"\n')
        gpu2.write(DROP_IN, FLAGS_FROM_SYSCONFIG)
        restart_docker(gpu2)

    yield start
    gpu2.write(CONFIG, original)
    gpu2.sh(f"rm -r {DROP_IN} /etc/docker-runtimes.d")
    restart_docker(gpu2)


def test_a_runtime_from_a_flag_is_the_one_used_and_docker_still_starts(start_docker_with):
    start_docker_with(f"--add-runtime nvidia={IMAGES_RUNTIME} --add-runtime=neuron=/usr/sbin/runc")
    assert not module("docker_runtime", "gpu2")["changed"]
    module("docker_runtime", "gpu2", default=True)
    for _ in ("after the reload", "after a restart"):
        assert default_runtime(gpu2) == "nvidia"
        assert runtimes(gpu2)["nvidia"]["path"] == IMAGES_RUNTIME
        assert "neuron" in runtimes(gpu2)
        restart_docker(gpu2)


def test_a_default_from_a_flag_is_not_written_again(start_docker_with):
    start_docker_with(f"--add-runtime nvidia={IMAGES_RUNTIME} --default-runtime nvidia")
    assert not module("docker_runtime", "gpu2", default=True)["changed"]
    assert "--default-runtime nvidia" in module("docker_runtime", "gpu2", ok=False, default=False)["msg"]
    restart_docker(gpu2)
    assert default_runtime(gpu2) == "nvidia"


def test_a_flag_that_docker_has_not_started_with_yet_gets_a_restart(start_docker_with):
    start_docker_with(f"--add-runtime nvidia={IMAGES_RUNTIME}")
    gpu2.write("/etc/sysconfig/docker", f'OPTIONS="--add-runtime nvidia={IMAGES_RUNTIME} --default-runtime nvidia"\n')
    role("nvidia_container_toolkit", "gpu2")
    assert default_runtime(gpu2) == "nvidia"
    assert "default-runtime" not in gpu2.text(CONFIG)


def test_a_stopped_docker_is_not_woken_by_check_mode_and_is_started_by_a_run():
    gpu2.sh("systemctl stop docker")
    assert site("gpu2", "--check").changed
    assert not gpu2.host.service("docker").is_running
    site("gpu2")
    eventually(lambda: gpu2.host.service("docker").is_running)
