"""An INI inventory cannot say null, so people leave a value empty."""

import json
import subprocess

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ansible_collections.gpufleet.cluster.plugins.module_utils._node.request_options import SLURM
from lab import role_readmes
from lab.settings import CHECKOUT

INVENTORY = """\
empty slurm_node_shards= slurm_node_configless= slurm_node_real_memory=
zero slurm_node_shards=0 slurm_node_configless=false
given slurm_node_shards=4 slurm_node_configless=true slurm_node_real_memory=1000
unset
"""
PLAYBOOK = """\
- hosts: all
  connection: local
  gather_facts: false
  vars: {ansible_python_interpreter: "{{ ansible_playbook_python }}", ansible_pipelining: true}
  tasks:
    - ansible.builtin.import_role: {name: gpufleet.cluster.slurm_node, tasks_from: request}
    - ansible.builtin.copy: {content: "{{ __slurm_node_request | to_json }}", dest: "./{{ inventory_hostname }}.json"}
"""


def test_an_empty_value_is_unset_and_zero_is_not(tmp_path):
    (tmp_path / "hosts.ini").write_text(INVENTORY)
    (tmp_path / "play.yml").write_text(PLAYBOOK)
    command = ["ansible-playbook", "-i", "hosts.ini", "play.yml"]
    subprocess.run(command, cwd=tmp_path, input=b"", check=True, timeout=120)
    found = {}
    for file in tmp_path.glob("*.json"):
        result = ArgumentSpecValidator(SLURM).validate(json.loads(file.read_text()))
        assert result.error_messages == []
        found[file.stem] = [result.validated_parameters[key] for key in ("shards", "configless", "real_memory")]
    assert found == {
        "empty": [None, None, 0],
        "unset": [None, None, 0],
        "zero": [0, False, 0],
        "given": [4, True, 1000],
    }


def test_the_role_on_its_own_takes_an_empty_value_wherever_unset_is_the_default():
    options = role_readmes.options(CHECKOUT / "roles/slurm_node")
    empty = {name: "" for name, option in options.items() if not option.get("default")}
    assert "slurm_node_shards" in empty
    assert ArgumentSpecValidator(options).validate(empty).error_messages == []
