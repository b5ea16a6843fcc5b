from types import SimpleNamespace

import yaml

from ansible_collections.gpufleet.cluster.plugins.module_utils._pcluster.cli import Cli
from ansible_collections.gpufleet.cluster.plugins.module_utils._pcluster.config import Config


def test_pcluster_can_read_a_config_that_has_tabs_at_the_ends_of_lines(tmp_path, monkeypatch):
    for name, body in (("node", ""), ("pcluster", f'cp "$7" {tmp_path}/given; echo {{}}')):
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    aws = SimpleNamespace(region="us-east-1", environment={})
    Cli(str(tmp_path / "pcluster"), aws, "lab").dry_run(Config("Image:\t\n  Os: alinux2023\t\n", "f"))
    # pcluster reads it with this function.
    assert yaml.safe_load((tmp_path / "given").read_text()) == {"Image": {"Os": "alinux2023"}}
