import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.commands import Result
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import FleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.host import Host
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.client import nodes, slurm_cli
from tests.support.gpu_host import GpuHost
from tests.support.samples import samples

WARNING = """echo 'scontrol: s_p_parse_file: file "/etc/slurm/extra.conf" is empty' >&2"""


@pytest.mark.parametrize("before", ["true", WARNING])
def test_an_unknown_node_is_told_from_a_failure_whatever_scontrol_warns_of(tmp_path, before):
    machine = GpuHost(tmp_path)
    host = Host(tmp_path, {"PATH": machine.path})
    machine.program("scontrol", f"{before}; echo 'Node gpu2 not found'; exit 1")
    assert slurm_cli.node(host, "gpu2") is None
    machine.program("scontrol", f"{before}; echo 'Unable to contact slurm controller' >&2; exit 1")
    with pytest.raises(FleetError, match="Unable to contact"):
        slurm_cli.node(host, "gpu2")


def read_at_each_cut(root, text, read):
    """What was read without an error, by the length of the reply."""
    found = {}
    for length in range(len(text) + 1):
        host = Host(root)
        host.run = lambda *argv, cut=text[:length], **_: Result(argv, 0, cut, "")
        try:
            found[length] = read(host)
        except FleetError as error:
            assert "is cut short" in str(error)  # noqa: PT017
    return found


@pytest.mark.parametrize("sample", [each for each in samples("slurm/*/node-*.txt") if "oneline" not in (each.id or "")])
def test_a_real_node_that_is_cut_anywhere_is_an_error(tmp_path, sample):
    text = sample.read_text()
    [node] = nodes.parse(text)
    assert read_at_each_cut(tmp_path, text, lambda host: slurm_cli.find(host, [node.name], jobs=False)) == {
        len(text): [node]
    }


@pytest.mark.parametrize("sample", [*samples("slurm/*/partition.txt"), *samples("slurm/*/reservation.txt")])
def test_a_real_list_that_is_cut_gives_no_half_record(tmp_path, sample):
    text = sample.read_text()
    whole = slurm_cli.parse_records(text)
    found = read_at_each_cut(tmp_path, text, lambda host: slurm_cli.records(host, sample.stem))
    assert list(found.values()) == [whole[: count + 1] for count in range(len(whole))]
