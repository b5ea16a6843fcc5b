"""The real playbook, on this machine under several names. Scripts stand in for the programs that it asks."""

import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.host import Host
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.gpu import pci
from tests.support.gpu_host import GpuHost, smi_xml, xid

pytestmark = pytest.mark.skipif(
    any(each.is_gpu for each in pci.read(Host(Path("/")))), reason="a real GPU would be audited"
)

ODD_NAME, ODD_GPU = "=<b>{{ 6*7 }}$(id)", "{{ 7*7 }} $(id)"


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


def local(folder, *logged, **variables):
    made = GpuHost(folder)
    made.write("smi.xml", smi_xml({}, name=ODD_GPU))
    made.program("nvidia-smi", "cat smi.xml")
    made.program("docker", """[ "$1" = ps ] || echo '[{}, "nvidia", "systemd"]'""")
    made.log(*logged)
    python = made.write("python", f'#!/bin/sh\nPATH={made.path} exec {sys.executable} "$@"\n')
    python.chmod(0o755)
    return {"ansible_connection": "local", "ansible_python_interpreter": str(python), **variables}


def audit(folder, hosts, *options):
    shared = {"ansible_become": False, "ansible_pipelining": True, "gpu_audit_roles": []}
    (folder / "hosts.json").write_text(json.dumps({"gpu_nodes": {"hosts": hosts, "vars": shared}}))
    done = subprocess.run(
        ["ansible-playbook", "gpufleet.cluster.audit_fleet", "-i", "hosts.json", *options],
        cwd=folder,
        env={**os.environ, "ANSIBLE_FORCE_COLOR": "0"},
        input="",
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert "DEPRECATION" not in done.stderr
    return done.returncode, done.stdout + done.stderr


@pytest.mark.slow
def test_every_host_is_a_row_and_the_run_fails_last(tmp_path, closed_port):
    hosts = {
        "down": {
            "ansible_host": "127.0.0.1",
            "ansible_port": closed_port,
            "ansible_ssh_common_args": "-F /dev/null",
            "ansible_python_interpreter": sys.executable,
        },
        "sound": local(tmp_path / "sound"),
        ODD_NAME: local(tmp_path / "sick", xid(79)),
        "refused": local(tmp_path / "refused", gpu_audit_roles="nvidia_driver", nvidia_driver_version="newest"),
        "typo": local(tmp_path / "typo", gpu_audit_roles=["driver"]),
        "left_out": {},
    }
    secrets = {"slurm_node_munge_key": "c2VjcmV0IGtleQ==", "ecs_agent_settings": {"ECS_ENGINE_AUTH_DATA": "hunter22"}}
    (tmp_path / "secrets.json").write_text(json.dumps(secrets))
    options = ["-vvv", "--limit", "!left_out", "-e", "gpu_audit_fail_on=unhealthy,unreachable", "-e", "@secrets.json"]
    code, said = audit(tmp_path, hosts, *options)
    reports = {path.name: path.read_text() for path in (tmp_path / "gpu-audit").iterdir()}
    rows = json.loads(reports["audit.json"])["hosts"]
    # This machine may be due for a reboot, which is a warning.
    assert [
        (row["name"], [each["check"] for each in row["problems"] if each["kind"] != "warning"]) for row in rows
    ] == [
        (ODD_NAME, ["xid_79"]),
        ("down", ["unreachable"]),
        ("typo", ["failed"]),
        ("refused", ["refusal"]),
        ("sound", []),
    ]
    assert (code, f"unhealthy: {ODD_NAME}. unreachable: down, typo." in " ".join(said.split())) == (2, True)
    assert re.search(
        r"gpu_audit_roles has 'driver', .* Did you mean nvidia_driver\?", rows[2]["problems"][0]["message"]
    )
    assert "\n  -> Power-cycle the host." in said
    assert sorted(name for name, text in reports.items() if ODD_GPU in text) == [
        "audit.csv",
        "audit.html",
        "audit.json",
    ]
    assert not any(secret in text for secret in ("hunter22", "c2VjcmV0") for text in (said, *reports.values()))
    # The typo is refused before any module runs.
    assert (said.count("/modules/node_components.py\n"), said.count(" changed=0 ")) == (4, 5)


@pytest.mark.slow
def test_findings_do_not_fail_the_run_and_check_mode_writes_nothing(tmp_path):
    hosts = {"gpu1": local(tmp_path / "sick", xid(79)), "stuck": local(tmp_path / "stuck", gpu_audit_timeout=1)}
    (tmp_path / "stuck/bin/nvidia-smi").write_text("#!/bin/sh\nsleep 3\n")
    code, said = audit(tmp_path, hosts, "--check")
    assert "2 hosts, 1 GPU: 1 unhealthy, 1 failed" in said
    assert (code, (tmp_path / "gpu-audit").exists()) == (0, False)


def test_a_bad_setting_is_refused_before_any_host_is_asked(tmp_path):
    code, said = audit(tmp_path, {"gpu1": local(tmp_path)}, "-e", "gpu_audit_upload_to=reports")
    assert (code, "s3://BUCKET" in said, (tmp_path / "nvidia-smi.calls").exists()) == (2, True, False)
