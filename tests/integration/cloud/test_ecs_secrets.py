import json
import subprocess

from tests.support.ecs_secrets import DEFINITION, SETTINGS, assert_only_secrets_are_hidden


def play(*arguments):
    done = subprocess.run(["ansible-playbook", *arguments], input="", capture_output=True, text=True, timeout=120)
    return done.stdout + done.stderr


def test_each_module_hides_only_secrets(cloud, tmp_path):
    assert_only_secrets_are_hidden(play, tmp_path)


def test_a_deploy_that_refuses_a_password_does_not_print_it(cloud):
    variables = {
        "ecs_gpu_cluster_name": "a",
        "ecs_gpu_cluster_settings": SETTINGS,
        "ecs_gpu_cluster_tasks": [{"task_definition": DEFINITION}],
    }
    said = play("gpufleet.cluster.deploy_ecs_cluster", "-vvv", "-e", json.dumps(variables))
    assert ("ECS_ENGINE_AUTH_DATA would stand" in " ".join(said.split()), "hunter2" in said) == (True, False)
