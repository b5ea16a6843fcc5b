import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import FleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm import client
from tests.support.gpu_host import GpuHost

WARNING = """echo 'scontrol: s_p_parse_file: file "/etc/slurm/extra.conf" is empty' >&2"""


@pytest.mark.parametrize("before", ["true", WARNING])
def test_an_unknown_node_is_told_from_a_failure_whatever_scontrol_warns_of(tmp_path, monkeypatch, before):
    host = GpuHost(tmp_path)
    monkeypatch.setenv("PATH", host.path)
    host.program("scontrol", f"{before}; echo 'Node gpu2 not found'; exit 1")
    assert client.node("gpu2") is None
    host.program("scontrol", f"{before}; echo 'Unable to contact slurm controller' >&2; exit 1")
    with pytest.raises(FleetError, match="Unable to contact"):
        client.node("gpu2")
