"""The choice of a play's hosts, with Ansible's own inventory as the judge of what a pattern means."""

import time
import timeit

import pytest
from ansible.errors import AnsibleError
from ansible.inventory.manager import InventoryManager
from ansible.parsing.dataloader import DataLoader
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import Refusal
from ansible_collections.gpufleet.cluster.plugins.plugin_utils import host_patterns, host_selection
from ansible_collections.gpufleet.cluster.plugins.plugin_utils.host_patterns import Inventory

GROUPS = {
    "gpu_nodes": ["gpu1", "gpu2", "gpu3", "gpu10", "a01-ib", "a02-ib"],
    "rack1": ["gpu3", "gpu1", "ctl"],
    "odd": ["fe80::1", "10.0.0.7", "n+1", "x[1]", "web.example.org", "gpü"],
    "big": ["big1", "big2", "big3"],
    "empty": [],
}


def real_inventory():
    real = InventoryManager(DataLoader(), parse=False)
    for group, hosts in GROUPS.items():
        real.add_group(group)
        for host in hosts:
            real.add_host(host, group)
    real.reconcile_inventory()
    return real


def select(pattern, limit=""):
    """What was decided, and the hosts that Ansible then runs on."""
    real = real_inventory()
    selection = host_selection.of_nodes(Inventory(real.get_groups_dict()), [pattern], host_patterns.split([limit]))
    real.subset(limit or None)
    return selection, [host.name for host in real.get_hosts(selection.patterns)]


NAMES = ["all", "ungrouped", "localhost", "127.0.0.1", "nowhere", *GROUPS, *GROUPS["odd"], "gpu1", "gpu10", "ctl"]
WILDCARDS = ["*", "gpu*", "gpu?", "gpu9*", "r*", "*.org", "a0[12]-ib", "a0[1-2]-ib", "~gpu[12]$", "~(rack|big)", "~x"]
SUBSCRIPTS = ["[0]", "[-1]", "[9]", "[0:1]", "[1:]", "[0:0]", "[2:0]", "[2:1]", "[7:9]", "[0-1]"]
TERMS = st.sampled_from(NAMES + WILDCARDS) | st.builds(
    str.__add__, st.sampled_from(["gpu_nodes", "rack1", "empty", "rack*"]), st.sampled_from(SUBSCRIPTS)
)
PATTERNS = st.builds(
    str.join,
    st.sampled_from([",", ":", ", "]),
    st.lists(st.builds(str.__add__, st.sampled_from(["", "", "&", "!"]), TERMS), min_size=1, max_size=4),
)


@given(PATTERNS)
def test_a_pattern_of_ansibles_keeps_its_meaning(pattern):
    real = real_inventory()
    try:
        expected = [host.name for host in real.get_hosts(pattern)]
    except AnsibleError:
        assert any(term.unknown for term in map(Inventory(real.get_groups_dict()).term, host_patterns.split([pattern])))
        return
    inventory = Inventory(real.get_groups_dict())
    found = inventory.select([inventory.term(each) for each in host_patterns.split([pattern])])
    # Ansible calls the implicit localhost by the name that asked for it first.
    assert set(found) == {name.replace("127.0.0.1", "localhost") for name in expected}
    selection, hosts = select(pattern)
    assert hosts == expected
    assert hosts or selection.mistakes or selection.warnings


@given(PATTERNS, PATTERNS)
def test_a_run_on_no_host_is_never_silent(pattern, limit):
    try:
        selection, hosts = select(pattern, limit)
    except AnsibleError:
        return
    assert hosts or selection.mistakes or selection.limit_conflicts or selection.warnings


@pytest.mark.parametrize(
    ("pattern", "limit", "expected"),
    [
        ("gpu[1-2]", "", "gpu1 gpu2"),
        ("gpu[2]", "", "gpu2"),
        ("gpu[1,3,10],ctl", "", "gpu1 gpu3 gpu10 ctl"),
        ("a[01-02]-ib", "", "a01-ib a02-ib"),
        ("gpu[1,2]:&rack1", "", "gpu1"),
        ("rack1:&gpu[1-2]", "", "gpu1"),
        ("rack1,!gpu[1-2]", "", "gpu3 ctl"),
        ("gpu[1-2],fe80::1,x[1],big[0:1]", "", "gpu1 gpu2 fe80::1 x[1] big1 big2"),
        ("gpu[1-3]", "rack1", "gpu1 gpu3"),
        ("big[1]", "", "big2"),
        ("gpu1,empty,slurm_nodes,!retired", "", "gpu1"),
        ("gpu_nodes", "localhost,gpu1", "gpu1"),
        ("gpu_nodes", "localhost,gpu1,gpu1.example.org,127.0.0.1", "gpu1"),
        ("gpu_nodes", "gpu?,empty,!gpu1,!retired", "gpu2 gpu3"),
    ],
)
def test_hosts_are_found_with_no_complaint(pattern, limit, expected):
    selection, hosts = select(pattern, limit)
    assert (hosts, selection.mistakes, selection.limit_conflicts, selection.warnings) == (expected.split(), [], [], [])


@pytest.mark.parametrize(
    ("pattern", "limit", "saying"),
    [
        ("gpu9*", "", "has no gpu9*,"),
        ("gpu1,gpu7", "", "has no gpu7,"),
        ("gpu1:gpu_ndoes", "", "has no gpu_ndoes,"),
        ("gpu1,~^z", "", "has no ~^z,"),
        ("gpu[2-5]", "", "has no gpu4, gpu5,"),
        ("gpu[1-99]", "", "and 85 more"),
        ("gpu[01-02]", "", "has no gpu[01-02],"),
        ("gpu[3-1]", "", "has no gpu[3-1],"),
        ("gpu[1-999999999]", "", "has no gpu[1-999999999],"),
        ("gpu1,rack1[7:9]", "", "has no rack1[7:9],"),
        ("gpu_nodes:&rak1", "", "has no rak1,"),
        ("gpu_nodes:&big", "", "No host matches all"),
        ("gpu_nodes", "gpu1,gpu7", "has no gpu7, which --limit"),
        ("gpu_nodes", "ctl", "--limit names ctl,"),
        ("gpu_nodes", "gpu1,ctl", "--limit names ctl,"),
        ("gpu_nodes", "gpu1,big", "--limit names big,"),
        ("gpu_nodes", "localhost", "--limit names localhost,"),
        ("gpu_nodes", "!gpu_nodes", "leaves out every host"),
        ("empty", "ctl", "--limit names ctl,"),
    ],
)
def test_what_would_be_missed_is_named(pattern, limit, saying):
    selection, _ = select(pattern, limit)
    assert saying in " ".join(selection.mistakes + selection.limit_conflicts)


@pytest.mark.parametrize(
    ("pattern", "limit", "saying"),
    [
        ("", "", "gpufleet_hosts is empty"),
        (" , ", "", "gpufleet_hosts is empty"),
        ("big[1-2]", "", "means big[2-3] to Ansible, and big[1-2] to Slurm"),
        ("gpu_nodes", "gpu3,gpu[1-2]", "--limit does not take Slurm's ranges"),
        ("gpu_nodes", "!gpu[1,2]", "--limit does not take Slurm's ranges"),
        ("gpu[1-2],a*[0]", "", "cannot be combined"),
        ("~gpu(", "", "not a valid regular expression"),
    ],
)
def test_what_could_reach_the_wrong_hosts_is_refused(pattern, limit, saying):
    with pytest.raises(Refusal) as refusal:
        select(pattern, limit)
    assert saying in str(refusal.value)


@pytest.mark.parametrize("pattern", ["empty", "pcluster_gpu_nodes", "empty[0]"])
def test_an_empty_fleet_is_only_warned_of(pattern):
    selection, hosts = select(pattern)
    assert (hosts, selection.mistakes) == ([], [])
    assert selection.warnings == [f"There is no host in {pattern}, so there is nothing to do."]


@given(PATTERNS)
def test_a_play_on_localhost_complains_exactly_when_ansible_would_skip_it(limit):
    real = real_inventory()
    selection = host_selection.of_localhost(Inventory(real.get_groups_dict()), host_patterns.split([limit]))
    real.subset(limit)
    try:
        skipped = not real.get_hosts("localhost")
    except AnsibleError:
        return
    assert bool(selection.limit_conflicts) == skipped


def test_the_time_grows_in_step_with_the_fleet():
    def seconds(count):
        names = [f"gpu{number}" for number in range(count)]
        pattern = f"gpu[0-{count - 1}],&gpu[0-{count - 1}],!gpu[0-{count // 2}]"

        def select():
            host_selection.of_nodes(Inventory({"all": names}), [pattern, *names], names)

        # timeit turns the garbage collector off, whose pauses grow with all that other tests have left.
        return min(timeit.repeat(select, timer=time.process_time, number=1, repeat=3))

    # Growth with the square would be 100 times.
    assert seconds(20000) < 40 * seconds(2000)
