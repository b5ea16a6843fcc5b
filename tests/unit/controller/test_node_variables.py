"""From a host's variables to its request, with Ansible's own templar."""

import pytest
import yaml
from ansible.parsing.dataloader import DataLoader
from ansible.template import Templar, trust_as_template

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import Refusal
from ansible_collections.gpufleet.cluster.plugins.module_utils._node import components
from ansible_collections.gpufleet.cluster.plugins.module_utils._node.components import NAMES
from ansible_collections.gpufleet.cluster.plugins.module_utils._node.node import NodeRequest
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.node.registration import RegistrationRequest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils import unknown_variables
from ansible_collections.gpufleet.cluster.plugins.plugin_utils.node_variables import NodeVariables
from ansible_collections.gpufleet.cluster.plugins.plugin_utils.role_options import SPECS, RoleOptions
from lab.settings import CHECKOUT

FOR_ALL = ["nvidia_driver", "nvidia_container_toolkit", "gpu_health"]
PLAYBOOK = {"__gpufleet_uses_groups": True, "groups": {"slurm_controller": ["head"]}}


def node(given="site", groups=("slurm_nodes",), run=("all",), skip=(), tags=(), **stated):
    variables = {"group_names": groups, "ansible_run_tags": run, "ansible_skip_tags": skip, **PLAYBOOK}
    variables |= {name: trust_as_template(each) if isinstance(each, str) else each for name, each in stated.items()}
    return NodeVariables(RoleOptions((*NAMES, "gpu_audit"), variables, Templar(DataLoader())), given, tags)


def request(**stated):
    arguments = node(**stated).module_arguments([])
    return NodeRequest.of(arguments["request"], arguments["secrets"], arguments["ecs_settings"])


@pytest.mark.parametrize("name", NAMES)
def test_a_component_is_a_role_and_a_planner_and_its_defaults_repeat_its_spec(name):
    defaults = yaml.safe_load((CHECKOUT / "roles" / name / "defaults/main.yml").read_text())
    assert defaults == {option: spec.get("default") for option, spec in SPECS[name].items()}
    assert callable(components.planner(name).plan)
    # Ansible ships only what an import names.
    assert name in (CHECKOUT / "plugins/module_utils/_node/components.py").read_text().partition("class ")[0]


def test_a_value_is_converted_and_may_refer_to_another_roles_default():
    found = request(gpu_health_timeout="{{ ecs_agent_wait_timeout }}", nvidia_driver_persistence="no").options
    assert (found["gpu_health"]["timeout"], found["nvidia_driver"]["persistence"]) == (300, False)


def test_an_omitted_or_empty_value_is_the_default():
    found = request(gpu_health_timeout="{{ omit }}", gpu_health_expected_gpus="", gpu_health_severities=None)
    assert found.options == request().options


@pytest.mark.parametrize(
    ("stated", "said"),
    [
        ({"nvidia_driver_state": "gone"}, "nvidia_driver_state must be one of: present, absent"),
        ({"gpu_health_timeout": "soon"}, "gpu_health_timeout"),
        ({"gpufleet_roles": "nvidia_drivr"}, "Did you mean nvidia_driver?"),
        ({"gpufleet_roles": 5}, "must be a list of roles"),
    ],
)
def test_a_wrong_value_is_refused_by_its_variables_name(stated, said):
    with pytest.raises(Refusal, match=said):
        request(**stated)


def test_the_variables_of_a_role_that_the_host_lacks_are_not_evaluated():
    assert "ecs_agent" not in request(ecs_agent_cluster="{{ undefined }}").options


@pytest.mark.parametrize(
    ("given", "found"), [("", (None, None, None)), ("0", (0, False, None)), (1, (1, True, 1)), (None, (None,) * 3)]
)
def test_an_empty_value_of_an_ini_inventory_is_unset_and_zero_is_not(given, found):
    stated = {f"slurm_node_{name}": given for name in ("shards", "configless", "real_memory")}
    wanted = RegistrationRequest.of(request(**stated).options["slurm_node"])
    assert (wanted.shards, wanted.configless, wanted.real_memory) == found


def test_secrets_travel_apart_and_are_joined_again():
    stated = {"groups": ["slurm_nodes", "ecs_nodes"], "slurm_node_munge_key": "hunter2"}
    stated["ecs_agent_settings"] = {"ECS_ENGINE_AUTH_DATA": "hunter3"}
    assert "hunter" not in str(node(**stated).module_arguments([])["request"])
    options = request(**stated).options
    assert options["slurm_node"]["munge_key"] == "hunter2"
    assert options["ecs_agent"]["settings"] == stated["ecs_agent_settings"]


def test_a_node_gets_the_answer_of_its_own_controller():
    answers = [{"item": "head", "answer": {"a": 1}}, {"item": "other", "msg": "unreachable"}]
    for stated, expected in (("", ({"a": 1}, "")), ("other", (None, "unreachable"))):
        found = node(slurm_node_controller=stated).module_arguments(answers)["request"]["options"]["slurm_node"]
        assert (found["answer"], found["problem"]) == expected


@pytest.mark.parametrize(
    ("stated", "chosen"),
    [
        ({}, [*FOR_ALL, "slurm_node"]),
        ({"run": ["gpu_health", "ecs_agent"]}, ["gpu_health"]),
        ({"skip": ["slurm_node"]}, FOR_ALL),
        ({"run": ["of_another_play"]}, []),
        ({"run": ["mine"], "tags": ["mine"], "skip": ["slurm_node"]}, FOR_ALL),
        ({"run": ["other"], "tags": ["always"]}, [*FOR_ALL, "slurm_node"]),
        ({"tags": ["never"]}, []),
        ({"gpufleet_roles": "slurm_node, nvidia_driver, ecs_agent"}, ["nvidia_driver", "slurm_node"]),
        ({"gpufleet_roles": ["gpu_health"], "run": ["nvidia_driver"]}, []),
        ({"gpufleet_roles": ""}, [*FOR_ALL, "slurm_node"]),
        ({"given": "audit", "gpufleet_roles": ["gpu_health"], "run": ["other"]}, ["gpu_health"]),
    ],
)
def test_tags_and_gpufleet_roles_choose_among_the_hosts_roles(stated, chosen):
    assert node(**stated).roles() == ([*FOR_ALL, "slurm_node"], chosen)


def test_a_role_on_its_own_and_an_audits_own_list_ignore_groups_and_tags():
    assert node(["ecs_agent"], run=["other"], gpufleet_roles=[]).roles() == (["ecs_agent"], ["ecs_agent"])
    assert node("audit", gpu_audit_roles=[]).roles() == ([], [])


def test_an_unknown_variable_gets_one_warning_for_all_hosts_with_the_nearest_name():
    harmless = ["nvidia_driver_version", "gpufleet_roles", "gpu_audit_summary", "gpu_count", "slurm_version"]
    names = {f"gpu{number:02}": [*harmless, "nvidia_driver_verison"] for number in range(1, 65)}
    names["old"] = ["nvidia_driver_skip_reboot", "deepops_dir"]
    typo, nvidias, deepops = unknown_variables.warnings(names)
    assert typo.endswith("nvidia_driver_verison, set for gpu[01-64]. The nearest name is nvidia_driver_version.")
    assert "Use nvidia_driver_allow_reboot, which has the opposite sense." in nvidias
    assert "deepops_dir, set for old. It belongs to NVIDIA's roles or to DeepOps." in deepops


def test_the_advice_for_other_roles_variables_names_only_ours_and_hides_none():
    known = {name for spec in SPECS.values() for name in spec}
    assert {ours.split(",")[0] for ours in unknown_variables.OF_OTHER_ROLES.values()} <= {*known, ""}
    assert unknown_variables.warnings({"gpu1": known}) == []
