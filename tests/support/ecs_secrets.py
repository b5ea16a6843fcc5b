"""A play that gives secrets to each module that takes ECS settings or a task definition."""

import json

from tests.support.ecs_tasks import container, task

SETTINGS = {
    "ECS_NVIDIA_RUNTIME": "nvidia",
    "NO_PROXY": "localhost",
    "ECS_ENGINE_AUTH_DATA": {"hub": {"username": "nvidia", "password": "hunter2"}},
}
DEFINITION = task(container(memory=1, environment=[{"name": "HF", "value": "hunter2"}]))


def assert_only_secrets_are_hidden(play, folder):
    """`play` runs ansible-playbook and returns its output. Only the first call writes, and only in the folder."""
    calls = [
        ("ecs_agent_config", {"config_file": str(folder / "ecs.config"), "settings": SETTINGS}),
        ("ecs_agent_config", {"settings": json.dumps(SETTINGS), "mistyped": 1}),
        # The wrong number is refused before the module looks at this machine.
        ("node_components", {"step": "audit"}),
        ("ecs_gpu_stack", {"name": "-", "settings": SETTINGS, "tasks": [{"task_definition": DEFINITION}]}),
        ("ecs_task_fit_info", {"task_definition": DEFINITION, "host": {"cpu": 1024, "memory_mib": 9}}),
    ]
    tasks = [{f"gpufleet.cluster.{module}": arguments, "ignore_errors": True} for module, arguments in calls]
    tasks.append({"debug": {"msg": "nvidia on localhost"}})
    variables = {"ansible_inject_invocation": True, "ecs_agent_settings": SETTINGS, "__node_roles": ["ecs_agent"]}
    variables["gpu_audit_min_driver_version"] = "none"
    own = {"hosts": "localhost", "gather_facts": False, "vars": variables, "tasks": tasks}
    (folder / "secrets.yml").write_text(json.dumps([own]))
    said = play(str(folder / "secrets.yml"), "-vvv", "--diff")
    assert said.count("module_args") >= len(calls)
    assert "hunter2" not in said
    assert "nvidia on localhost" in said
    assert "ECS_NVIDIA_RUNTIME=nvidia" in said
    assert '"password":"hunter2"' in (folder / "ecs.config").read_text()
