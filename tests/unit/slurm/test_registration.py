from dataclasses import replace

import pytest
from ansible.module_utils.parsing.convert_bool import boolean
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import Refusal
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.client.nodes import Node
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.gres import Card
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.node import registration, slurmd_action
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.node.options import Options
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.node.registration import (
    Machine,
    RegistrationRequest,
)
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.node.slurmd_action import Action


def bare(minors=(0,), memory=128517):
    return Machine("g1", [Card("Tesla T4", f"/dev/nvidia{minor}") for minor in minors], memory, Options(), "")


def joined(machine):
    first = registration.describe(machine, RegistrationRequest(), None)
    node = Node("g1", flags=("DYNAMIC_NORM",), gpus=first.gpus, memory_mib=first.memory_mib)
    return replace(machine, options=Options.parse(str(first.options)), gres_conf=first.gres_conf), node


def decide(machine, node, running=True, stale=False, **request):
    return slurmd_action.decide(
        machine, registration.describe(machine, RegistrationRequest(**request), node), node, running, stale
    )


def test_memory_that_moves_a_little_changes_nothing():
    machine, node = joined(bare())
    after_firmware = replace(machine, memory_mib=128516)
    assert node.memory_mib <= 128516
    assert registration.describe(after_firmware, RegistrationRequest(), node).options == machine.options
    assert decide(after_firmware, node).action is Action.NOTHING


def test_more_of_anything_means_registering_anew_and_less_is_refused():
    machine, node = joined(bare((0, 1)))
    assert decide(replace(machine, memory_mib=257000), node).action is Action.REGISTER_ANEW
    assert decide(replace(machine, cards=bare((0, 1, 2)).cards), node).action is Action.REGISTER_ANEW
    assert decide(machine, node, features=["ib"]).action is Action.REGISTER_ANEW
    for smaller in (replace(machine, memory_mib=64000), replace(machine, cards=bare().cards)):
        with pytest.raises(Refusal, match="hardware fault"):
            decide(smaller, node)


@given(st.permutations(range(3)), st.integers(3, 4), st.booleans(), st.booleans(), st.booleans())
def test_under_a_job_slurmd_is_never_restarted_and_its_gpus_never_renumbered(minors, count, running, stale, invalid):
    machine, node = joined(bare((0, 1, 2)))
    busy = replace(node, jobs=("7",), flags=(*node.flags, *["INVALID_REG"] * invalid))
    decision = decide(replace(machine, cards=bare((*minors, 3)[:count]).cards), busy, running, stale)
    assert decision.action in ((Action.NOTHING, Action.RELOAD) if running else (Action.START,))
    assert not decision.write_gres


def test_copies_of_the_controllers_files_change_only_on_an_idle_node():
    machine, node = joined(bare())
    wanted = registration.describe(machine, RegistrationRequest(), node)
    idle = slurmd_action.decide(machine, wanted, node, True, False, ["cgroup.conf"])
    busy = slurmd_action.decide(machine, wanted, replace(node, jobs=("7",)), True, False, ["cgroup.conf"])
    assert (idle.action, idle.write_copies) == (Action.RESTART, True)
    assert (busy.action, busy.write_copies) == (Action.NOTHING, False)
    assert busy.postponed.endswith("finds it free: cgroup.conf.")


def test_nvidia0_as_the_seventh_gpu_is_the_seventh_line():
    lines = registration.describe(bare((1, 2, 3, 4, 5, 6, 0, 7)), RegistrationRequest(), None).gres_conf.splitlines()
    assert lines[6] == "Name=gpu Type=t4 File=/dev/nvidia0"
    assert not any("Cores" in line for line in lines)


def test_a_sites_own_options_stay():
    theirs = Options.parse("-v -N big1 --conf='Weight=5 gres=gpu:1,shard:8 Features=ib'")
    ours = registration.describe(replace(bare(memory=1000), options=theirs), RegistrationRequest(), None).options
    assert str(ours) == "-v -N big1 -Z --conf 'RealMemory=980 Gres=gpu:t4:1,shard:8 Feature=ib Weight=5'"
    assert ours.node_name == "big1"
    assert Options.parse(str(ours.drained())) == ours


def request_with(**options):
    usual = dict.fromkeys(["features", "real_memory", "partitions", "shards", "configless"])
    return RegistrationRequest.of({**usual, "registration": "dynamic", "initial_state": "idle", **options})


@pytest.mark.parametrize(
    ("given", "number"), [(None, None), ("", None), (0, 0), (4, 4), (" 4 ", 4), (4.0, 4), ("4.0", 4)]
)
def test_a_number_may_come_as_text_and_only_real_memory_takes_0_for_unset(given, number):
    request = request_with(shards=given, real_memory=given)
    assert (request.shards, request.real_memory) == (number, number or None)


@pytest.mark.parametrize("option", ["shards", "real_memory"])
@pytest.mark.parametrize(
    "given", [4.5, "4G", "four", True, False, [4], "\u0664", "9" * 5000], ids=lambda each: repr(each)[:9]
)
def test_what_is_no_whole_number_is_refused(option, given):
    with pytest.raises(Refusal, match=f"^slurm_node_{option} must be a whole number, not .{{1,81}}$"):
        request_with(**{option: given})


@pytest.mark.parametrize("given", [True, False, "Yes", "NO", "on", "off", "t", "n", " true ", 1, 0, 1.0, 0.0, "1", "0"])
def test_a_flag_is_read_as_ansible_reads_it(given):
    assert request_with(configless=given).configless is boolean(given)


def test_an_empty_flag_keeps_what_the_node_has_and_a_wrong_one_is_refused():
    assert [request_with(configless=given).configless for given in (None, "", "None")] == [None] * 3
    for wrong in ("maybe", 2, []):
        with pytest.raises(Refusal, match="slurm_node_configless must be true, false or empty"):
            request_with(configless=wrong)


@pytest.mark.parametrize("feature", ["a b", "x'; reboot", "a State=DOWN", "a,b"])
def test_a_feature_cannot_carry_more_options(feature):
    with pytest.raises(Refusal, match="may hold only"):
        registration.describe(bare(), RegistrationRequest(features=[feature]), None)
