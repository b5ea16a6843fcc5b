"""A new instance of the image: the agent's start is queued behind the user data."""

import pytest

from ansible_collections.gpufleet.cluster.plugins.filter.ecs_user_data import ecs_user_data
from tests.support.on_ecs import default_runtime, image, registration, role

FILES = ("/etc/ecs/ecs.config", "/var/lib/ecs/ecs.config", "/etc/sysconfig/docker", "/etc/docker/daemon.json")
SETTINGS = {"ECS_NOTE": "it's $(touch /tmp/run) & \\n `x`"}
WISHES = {"cluster": "new", "reserved_memory": 128, "attributes": {"gpus": 2}, "settings": SETTINGS}


def boot(user_data):
    image.sh("""systemctl stop ecs cloud-final; rm -rf /etc/ecs/* /var/lib/ecs/data /var/lib/ecs/gpu
        sed -i 's/ --default-runtime nvidia//' /etc/sysconfig/docker
        systemctl reset-failed; systemctl restart docker; systemctl enable --now nvidia-mps""")
    image.write("/var/lib/user-data", user_data)
    image.sh("systemctl start --no-block cloud-final ecs")


def outcome():
    registered = registration(image)
    assert image.sh("systemctl is-active cloud-final") == "active"
    return (
        {path: image.text(path) for path in FILES},
        image.host.file(FILES[0]).mode,
        registered,
        default_runtime(image),
    )


@pytest.mark.parametrize("sharing", ["default_runtime", "mps"])
def test_user_data_and_the_role_run_from_user_data_leave_the_same_host(sharing):
    boot(ecs_user_data({**WISHES, "gpu_sharing": sharing}))
    by_script = outcome()
    assert by_script[2:] == (
        {"cluster": "new", "reserved": "128", "attributes": {"gpus": "2"}, "gpus": 2, "mps": sharing == "mps"},
        "nvidia" if sharing == "default_runtime" else "runc",
    )
    assert not image.host.file("/tmp/run").exists
    assert not role(image, **WISHES, gpu_sharing=sharing).changed

    boot("until [ -e /run/role-has-run ]; do sleep 0.2; done; rm /run/role-has-run")
    assert "starts once the user data has ended" in role(image, **WISHES, gpu_sharing=sharing).said
    image.sh("touch /run/role-has-run")
    assert outcome() == by_script
