import pytest

from tests.support import on_lab
from tests.support.on_ecs import (
    INVENTORY,
    answers,
    bare,
    config,
    default_runtime,
    image,
    registration,
    restart,
    role,
    running_task,
    site,
)
from tests.support.on_lab import eventually

FILE = "/etc/ecs/ecs.config"


@pytest.mark.parametrize(("node", "gpus"), [(bare, 1), (image, 2)], ids=["bare", "image"])
def test_it_is_registered_with_every_gpu(node, gpus):
    assert (registration(node)["cluster"], registration(node)["gpus"]) == ("dev", gpus)
    assert node.host.service("ecs").is_enabled
    assert node.text(FILE) == "ECS_CLUSTER=dev\nECS_ENABLE_GPU_SUPPORT=true\n"
    assert node.text("/var/lib/ecs/ecs.config") == "ECS_ENABLE_GPU_SUPPORT=true\n"
    assert (default_runtime(node), registration(node)["mps"]) == ("runc", node is image)
    assert "nvidia" in node.sh("docker info --format '{{.Runtimes}}'")


def test_sharing_by_default_runtime():
    options, docker = image.text("/etc/sysconfig/docker"), bare.invocation("docker")
    with running_task(bare), running_task(image), image.unchanged():
        assert "would stop task" in site(gpu_sharing="default_runtime", ok=False).said
    site(gpu_sharing="default_runtime")
    assert bare.invocation("docker") == docker
    assert image.text("/etc/sysconfig/docker") == options.replace('4096"', '4096 --default-runtime nvidia"')
    assert "nvidia" not in image.text("/etc/docker/daemon.json")
    for node in (bare, image):
        restart(node, "docker")
        assert (default_runtime(node), registration(node)["mps"]) == ("nvidia", False)
    assert not site(gpu_sharing="default_runtime").changed


def test_sharing_by_mps_and_then_none():
    site(gpu_sharing="mps")
    for node in (bare, image):
        assert (default_runtime(node), registration(node)["mps"], node.host.service("nvidia-mps").is_running) == (
            "runc",
            True,
            True,
        )
    assert "default-runtime" not in image.text("/etc/sysconfig/docker") + image.text("/etc/docker/daemon.json")
    with running_task(bare):
        assert "Stopping the MPS daemon would stop task" in role(bare, gpu_sharing="none", ok=False).said
    site(gpu_sharing="none")
    for node in (bare, image):
        assert (registration(node)["mps"], node.host.service("nvidia-mps").is_running) == (False, False)


def test_settings_change_under_a_task_keep_other_lines_and_hide_secrets():
    bare.sh(f"printf '# ours\\r\\nexport ECS_LOGLEVEL=debug\\n' >> {FILE}")
    settings = {"ECS_ENGINE_AUTH_DATA": {"hub": {"password": "hunter2"}}, "ECS_RESERVED_PORTS": [22, 80]}
    with running_task(bare):
        with bare.unchanged():
            preview = role(bare, "--check", "--diff", settings=settings)
        before = bare.invocation("ecs")
        run = role(bare, "-vvv", "--diff", settings=settings)
    assert "+ECS_RESERVED_PORTS=[22,80]" in preview.said
    assert "line 4: the ECS agent misreads ECS_LOGLEVEL" in run.said
    assert "hunter2" not in preview.said + run.said + bare.sh("journalctl --no-pager")
    assert bare.invocation("ecs") != before
    assert 'export ECS_LOGLEVEL=debug\nECS_ENGINE_AUTH_DATA={"hub":{"password":"hunter2"}}' in bare.text(FILE)


def test_a_new_registration_needs_consent_and_an_empty_host():
    fixed = {"reserved_memory": 256, "attributes": {"gpus": 1}}
    with bare.unchanged():
        assert "ECS_RESERVED_MEMORY and ECS_INSTANCE_ATTRIBUTES can change only with a new" in role(bare, **fixed).said
        assert "registered in the cluster dev" in role(bare, cluster="prod", ok=False).said
        assert "registered in the cluster dev" in config(bare, settings={"ECS_CLUSTER": "prod"}, ok=False)["msg"]
    with running_task(bare):
        assert "would orphan the tasks f00d" in role(bare, cluster="prod", allow_reregister=True, ok=False).said
    assert "Deregister it" in role(bare, cluster="prod", allow_reregister="true", **fixed).said
    assert registration(bare) == {
        "cluster": "prod",
        "reserved": "256",
        "attributes": {"gpus": "1"},
        "gpus": 1,
        "mps": False,
    }
    changed = config(bare, settings={"ECS_RESERVED_MEMORY": 512})
    assert (changed["registration_needed"], changed["restart_needed"]) == (True, True)
    assert config(bare, settings={"ECS_RESERVED_MEMORY": 512}, restart=True)["restarted"]


def test_a_restart_that_does_not_register_puts_the_file_back():
    image.sh(f"echo 'ECS_INSTANCE_ATTRIBUTES={{\"gpus\":1}}' >> {FILE}")
    with image.undoing(f"sed -i /ATTRIBUTES/d {FILE}"):
        before = image.text(FILE)
        said = config(image, settings={"A": "b"}, restart=True, wait_timeout=1, ok=False)["msg"]
        assert ("Invalid format for ECS_INSTANCE_ATTRIBUTES" in said, image.text(FILE)) == (True, before)


def test_the_stand_in_gives_up_on_a_changed_or_quoted_cluster_and_the_role_mends_it():
    for value in ("other", '"dev"'):
        image.sh(f"sed -i 's/^ECS_CLUSTER=.*/ECS_CLUSTER={value}/' {FILE}")
        restart(image, "ecs")
        eventually(lambda: image.sh("systemctl show --value -p ExecMainStatus ecs") == "5")
        assert not answers(image)
    role(image)
    assert registration(image)["cluster"] == "dev"


def test_an_agent_that_found_no_gpu_is_restarted_but_not_under_a_broken_driver():
    # The health check's nvidia-smi would make the devices again.
    image.sh("systemctl stop gpufleet-health.timer gpufleet-health.service; rm /dev/nvidia*")
    restart(image, "ecs")
    assert registration(image)["gpus"] == 0
    library = "/usr/lib/nvidia/nvml-version"
    image.sh(f"echo 595.71.05 > {library}")
    with image.undoing(f"echo 580.95.05 > {library}"):
        before = image.invocation("ecs")
        assert "The NVIDIA driver does not answer" in role(image, ok=False).said
        assert "driver does not answer" in config(image, settings={"A": "b"}, restart=True, ok=False)["msg"]
        assert image.invocation("ecs") == before
    assert "it has found 0 of 2 GPUs" in role(image).said
    assert registration(image)["gpus"] == 2


def test_fewer_gpus_registered_than_present_is_a_failure():
    drop_in = "/etc/systemd/system/ecs.service.d/late.conf"
    image.write(drop_in, "[Service]\nPrivateDevices=yes\n")
    image.sh("systemctl daemon-reload; systemctl stop ecs")
    with image.undoing(f"rm {drop_in}; systemctl daemon-reload"):
        assert "registered 0 of this host's 2 GPUs" in role(image, ok=False).said


def test_an_images_driver_is_checked_and_never_reinstalled():
    assert image.sh("grep -c 'Installed: kmod-nvidia' /var/log/dnf.rpm.log") == "1"
    replace = {"nvidia_driver_version": "595", "nvidia_driver_allow_replace": True}
    with image.unchanged():
        assert "installs its module at each boot" in on_lab.site("image1", *INVENTORY, ok=False, **replace).said


def test_on_a_system_that_we_do_not_support_the_driver_is_only_checked():
    image.sh("cp /etc/os-release /tmp/; sed -i s/2023/2/ /etc/os-release")
    with image.undoing("cp /tmp/os-release /etc/"):
        on_lab.site("image1", *INVENTORY)
        said = on_lab.site("image1", *INVENTORY, ok=False, nvidia_driver_version="595").said
    assert "On Amazon Linux 2 it is only checked" in said


def test_a_package_with_a_wrong_signature_is_not_installed():
    bare.sh("systemctl stop ecs; apt-get -y purge amazon-ecs-init; systemctl daemon-reload")
    assert "its signature is wrong" in role(bare, cluster="prod", version="1.108.4", ok=False).said
    assert not bare.host.file("/usr/libexec/amazon-ecs-init").exists


def test_plain_amazon_linux_gets_the_rpm_and_ecs_anywhere_keeps_its_settings():
    anywhere = "AWS_DEFAULT_REGION=us-east-1\nECS_EXTERNAL=true\n"
    bare.write("/var/lib/ecs/ecs.config", anywhere)
    bare.sh("""apt-get -y --no-install-recommends install dnf rpm
        busybox wget -O /tmp/docker.rpm http://repo/rpm/amzn2023/docker-20.10.24-1.x86_64.rpm
        rpm --install --justdb --noscripts /tmp/docker.rpm
        mkdir -p /etc/dnf/vars; echo 2023 > /etc/dnf/vars/releasever
        rm /etc/os-release; printf 'ID=amzn\\nVERSION_ID=2023\\n' > /etc/os-release""")
    assert "ECS Anywhere does not share" in role(bare, cluster="prod", gpu_sharing="mps", ok=False).said
    role(bare, cluster="prod")
    assert "Installed: amazon-ecs-init-1.108.3-1.x86_64" in bare.text("/var/log/dnf.rpm.log")
    assert registration(bare)["gpus"] == 1
    assert bare.text("/var/lib/ecs/ecs.config") == f"{anywhere}ECS_ENABLE_GPU_SUPPORT=true\n"
