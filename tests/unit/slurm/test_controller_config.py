from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._host import systemd
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import Refusal
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.host import Host
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm import conf
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.client import installation
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.client.nodes import Node
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.controller import (
    config_change,
    own_files,
    reload_risks,
)
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.controller.own_files import (
    GRES,
    NODES,
    Definition,
)
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.node import membership

SITE = """ClusterName=Lab
# PartitionName=old Nodes=ALL \\
NodeName=c[1-2] CPUs=2
nodeset=fast feature=ib
PartitionName=DEFAULT State=DOWN
  partitionname = "a" Nodes=c[1,2],fast \\
     State=up # Nodes=ALL
Include %c.conf"""


def reader(**texts):
    known = {"slurm.conf": SITE, "lab.conf": "PartitionName=b Nodes=ALL", **texts}
    return lambda name: known.get(name, "")


def defined(name, memory=1, partitions=()):
    gres_lines = [f"NodeName={name} Name=gpu File=/dev/nvidia{minor}" for minor in range(memory)]
    return Definition(name, f"NodeName={name} RealMemory={memory}", gres_lines, partitions)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_partitions_are_read_through_includes_defaults_node_sets_and_continuations(newline):
    config = conf.flatten("slurm.conf", reader(**{"slurm.conf": SITE.replace("\n", newline)}))
    assert membership.rules(config) == {
        "a": membership.Rule(["c[1,2]"], ["ib"], "UP"),
        "b": membership.Rule(["ALL"], [], "DOWN"),
    }
    assert own_files.names(config) == {"c1", "c2"}


def test_a_file_that_includes_itself_is_read_once():
    assert conf.flatten("x", reader(x="A=1\ninclude x\n")) == "A=1\n"


definitions = st.builds(
    defined, st.sampled_from(["g1", "g2", "g10"]), st.integers(1, 3), st.sets(st.sampled_from("abx"))
)


@given(st.lists(st.lists(definitions, unique_by=lambda each: each.name), min_size=1))
def test_any_series_of_runs_leaves_each_nodes_latest_lines_and_the_sites_text(runs):
    texts, latest = {}, {}
    for run in runs:
        texts |= config_change.edited(reader(**texts), run)
        latest |= {each.name: each for each in run}
        assert config_change.edited(reader(**texts), run) == {}
    read = reader(**texts)
    assert own_files.lines_by_node(read(NODES)) == {name: [each.line] for name, each in latest.items()}
    assert own_files.lines_by_node(conf.flatten("gres.conf", read)) == {n: e.gres_lines for n, e in latest.items()}
    assert read("slurm.conf") == f"Include {NODES}\n" * bool(latest) + SITE
    asked = any("x" in each.partitions for run in runs for each in run)
    assert [line["partitionname"] for line in conf.records(read(NODES), "partitionname")] == ["x"] * asked


def test_an_include_line_that_the_site_placed_itself_stays_the_only_one():
    read = reader(**{"lab.conf": f"include /etc/slurm/{NODES}"})
    assert list(config_change.edited(read, [defined("g1")])) == [GRES, NODES, "gres.conf"]


def test_a_line_that_someone_folded_is_not_doubled():
    with pytest.raises(Refusal, match="a line of its own"):
        own_files.with_nodes("NodeName=g[1-2] CPUs=2\n", {"g1": ["NodeName=g1"]})


def test_the_controller_declines_a_sites_node_a_working_node_and_twins():
    live = {"g1": Node("g1"), "g2": Node("g2", flags=("DRAIN",)), "g3": Node("g3", flags=("DRAIN",), jobs=("7",))}
    wanted = [*map(defined, ("c1", "g1", "g2", "g3", "g4", "g5")), defined("g5", 2)]
    assert sorted(config_change.declined_nodes(reader(), wanted, live)) == ["c1", "g1", "g3", "g5"]


def risks(nodes=(), state="UP", name="a", version="24.11.5", **settings):
    partitions = [{"PartitionName": name, "State": state}]
    return " ".join(reload_risks.find({"SLURM_VERSION": version, **settings}, reader(), nodes, partitions))


def test_what_a_reload_would_cost():
    dynamic = Node("d1", flags=("DYNAMIC_NORM",))
    assert risks([Node("c1"), dynamic]) == ""
    assert "no longer lists c3" in risks([Node("c3")])
    assert "would be dropped" in risks(name="adhoc")
    assert "is DRAIN, and would become UP" in risks(state="DRAIN")
    assert risks(state="DRAIN", ReconfigFlags="KeepPartState") == ""
    assert "would become UP" in risks(state="DRAIN", ReconfigFlags="KeepPartState", version="22.05.8")
    assert "backup" in risks(**{"SlurmctldHost[1]": "spare"})
    assert "ParallelCluster" in risks(ResumeProgram="/opt/parallelcluster/scripts/slurm/slurm_resume")
    assert "Drain d1" in risks([dynamic], version="22.05.8")
    assert risks([replace(dynamic, flags=("DYNAMIC_NORM", "DRAIN"))], version="22.05.8") == ""


def test_the_first_include_line_is_the_sites_to_add_on_a_configless_22_05():
    settings = {"SLURM_VERSION": "22.05.8", "SlurmctldParameters": "enable_configless"}
    assert "run no slurmd" in " ".join(reload_risks.find(settings, reader(**{"slurm.conf": ""}), [], []))


@pytest.mark.parametrize(
    ("service", "config"),
    [
        ("ExecStart={}/sbin/slurmd -D", "/srv/etc/slurm.conf"),
        ("ExecStart={}/sbin/slurmd -D -f /a/b.conf", "/a/b.conf"),
        ("Environment=SLURM_CONF=/c/slurm.conf\nExecStart=-{}/sbin/slurmd", "/c/slurm.conf"),
    ],
)
def test_a_sites_build_is_found_from_its_unit(tmp_path, service, config):
    host = Host(tmp_path)
    host.replace("/opt/site/lib/slurm/libslurmfull.so", b"\0/run/slurm/conf/slurm.conf\0/srv/etc/slurm.conf\0")
    host.replace("/unit", service.format("/opt/site").encode())
    found = installation.of(host, systemd.Service("slurmd", exists=True, unit_file="/unit"))
    assert (found.prefix, found.config_file) == ("/opt/site", config)


def test_lines_that_end_in_a_lone_cr_are_refused():
    with pytest.raises(Refusal, match="lone CR after 'ClusterName=a'"):
        conf.records("ClusterName=a\rNodeName=g1\r", "nodename")
