import socket

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.host import Host
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.node import naming
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.node.options import Options

# Reserved for documentation, so no host has it.
ELSEWHERE = "192.0.2.1"


@pytest.fixture(autouse=True)
def _dns(monkeypatch):
    monkeypatch.setattr(socket, "gethostbyname_ex", lambda name: (name, ["gpu1-ib"], [ELSEWHERE]))


def name(config, nodes="", options="", controller=ELSEWHERE, **more):
    lookup = naming.in_lines(naming.host_lines(config), nodes, controller)
    return naming.node_name(Host(name="gpu1.example.org"), Options.parse(options), lookup, **more)


@pytest.mark.parametrize(
    ("config", "nodes", "expected"),
    [
        ("NodeName=rack1-a NodeHostname=gpu1", "rack1-a", "rack1-a"),
        ("NodeName=rack1-a NodeHostname=gpu1.example.org", "rack1-a", "rack1-a"),
        ("NodeName=rack1-a NodeHostname=gpu1-ib", "rack1-a", "rack1-a"),
        ("NodeName=gpu1.example.org", "gpu1.example.org", "gpu1.example.org"),
        ('nodename=r[07-09] nodehostname="gpu[0-2]" # Rack 1\r\n', "r[07-09]", "r08"),
        ("NodeName=gpu1 NodeHostname=gpu2\nNodeName=gpu2 NodeHostname=gpu1", "gpu[1-2]", "gpu2"),
        ("NodeName=rack1-a NodeAddr=gpu1", "rack1-a", "gpu1"),
        ("", "", "gpu1"),
    ],
)
def test_the_name_is_that_of_the_line_for_this_host(config, nodes, expected):
    assert name(config, nodes) == expected


def test_a_line_for_localhost_is_this_hosts_only_if_the_controller_looks_for_it_here():
    assert name("NodeName=localhost", "localhost", controller="127.0.0.1") == "localhost"
    assert name("NodeName=a NodeHostname=localhost", "a", controller="127.0.0.1") == "a"
    assert name("NodeName=a NodeHostname=localhost", "a") == "gpu1"
    assert name(f"NodeName=a NodeHostname=localhost NodeAddr={ELSEWHERE}", "a", controller="127.0.0.1") == "gpu1"


def test_slurmds_own_options_come_first_and_a_dynamic_node_keeps_its_domain():
    line = "NodeName=rack1-a NodeHostname=gpu1"
    assert name(line, "rack1-a", "-N big1") == "big1"
    assert name(line, "rack1-a", "-Z") == "gpu1.example.org"
    assert name("", joins_dynamically=True) == "gpu1.example.org"
    assert name(line, "rack1-a", joins_dynamically=True) == "rack1-a"
