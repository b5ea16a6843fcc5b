import base64
from pathlib import Path

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import FleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.host import Host
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.systemd import Service
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.node import shared_config
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.node.options import Options
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.node.slurmd_setup import SlurmdSetup


@pytest.mark.parametrize("before", [{}, {"SLURM_CONF": "/opt/slurm/etc/slurm.conf"}])
def test_a_configless_nodes_commands_get_a_copy_and_then_what_they_had(tmp_path, before):
    host = Host(tmp_path, dict(before))
    setup = SlurmdSetup(host, "g1", Service("slurmd"), "", "", Options(), 1000, configless=True)

    def fail_with_the_config():
        with shared_config.temporary_config(setup, {"slurm.conf": base64.b64encode(b"ClusterName=a")}):
            raise FleetError(host.run("sh", "-c", 'cat "$SLURM_CONF"; echo " $SLURM_CONF"').out)

    with pytest.raises(FleetError, match=r"^ClusterName=a /") as failure:
        fail_with_the_config()
    assert (host.environment, Path(str(failure.value).split()[1]).exists()) == (before, False)
