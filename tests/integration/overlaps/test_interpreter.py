"""The simulation's interpreter of playbooks takes the same steps as ansible-playbook."""

import json
import os
import re
import subprocess

import pytest

from tests.support.overlaps.interpreter import Playbook
from tests.support.overlaps.scheduler import Unknown

FILES = {
    "roles/job/defaults/main.yml": "{origin: default, late: '{{ origin }} and {{ item | default(0) }}'}",
    "roles/job/tasks/main.yml": """
- {name: say, debug: {msg: "role sees {{ late }}"}}
- {name: note, set_fact: {origin: fact, count: 0}}
- {name: say, debug: {msg: "task sees {{ origin }}"}, vars: {origin: task}}
- {name: go, include_tasks: again.yml, vars: {origin: include}, run_once: true}
- {name: say, debug: {msg: "all see {{ once['msg'] }}, count {{ count }}"}}
""",
    "roles/job/tasks/again.yml": """
- {name: say, debug: {msg: "once {{ late }}"}, run_once: true, register: once}
- {name: note, set_fact: {count: "{{ count | int + 1 }}"}}
- {name: go, include_tasks: again.yml, when: count | int < 2}
""",
    "slice.yml": """
- when: not stop | default(false)
  block:
    - {name: say, debug: {msg: "slice {{ part }}"}}
    - {name: note, set_fact: {stop: "{{ part == 2 }}"}}
    - {name: say, debug: {msg: "rest of slice {{ part }}"}}
""",
    "play.yml": """
- hosts: nodes
  gather_facts: false
  tasks:
    - {name: go, import_role: {name: job}}
    - {name: go, include_tasks: slice.yml, loop: [1, 2, 3], loop_control: {loop_var: part}}
    - {name: say, debug: {msg: "item {{ item }}"}, loop: [1, 2], when: item > 1, register: looped}
    - {name: say, debug: {msg: "{{ looped['results'] | select('skipped') | list | length }} skipped"}}
    - {name: stop, fail: {msg: harmless}, failed_when: false, register: kept}
    - {name: stop, fail: {msg: ignored}, ignore_errors: true, register: ignored}
    - {name: say, debug: {msg: "{{ kept is failed }} {{ ignored is failed }} {{ kept['msg'] }}"}}
    - block:
        - block:
            - {name: stop, fail: {msg: inner}, when: inventory_hostname == 'a'}
            - {name: say, debug: {msg: after inner}}
          always:
            - {name: say, debug: {msg: inner always}}
        - {name: say, debug: {msg: after the inner block}}
      rescue:
        - {name: say, debug: {msg: "rescue of {{ ansible_failed_result['msg'] }}"}}
    - block:
        - {name: stop, fail: {msg: outer}, when: inventory_hostname == 'b'}
      rescue:
        - {name: stop, fail: {msg: again}}
        - {name: say, debug: {msg: never}}
      always:
        - {name: say, debug: {msg: outer always}}
    - {name: say, debug: {msg: survivors}}
    - {name: stop, fail: {msg: for all}, run_once: true}
    - {name: say, debug: {msg: never}}
""",
}
HOSTS = ["a", "b", "c"]


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        full_names = re.sub(r" (debug|fail|set_fact|include_tasks|import_role):", r" ansible.builtin.\1:", text)
        (folder / name).write_text(full_names)


def interpreted(folder):
    said = {host: [] for host in HOSTS}

    def perform(task):
        if task.action.endswith(".debug"):
            said[task.host].append(task.args["msg"])
        if task.action.endswith(".set_fact"):
            return {"ansible_facts": task.args}
        return {**task.args, "failed": task.action.endswith(".fail")}

    return Playbook(folder / "roles", {"nodes": HOSTS}, {}, perform).run(folder / "play.yml"), said


def test_it_agrees_with_ansible(tmp_path):
    write(tmp_path, {**FILES, "hosts.ini": "\n".join(["[nodes]", *HOSTS])})
    command = ["ansible-playbook", "--inventory=hosts.ini", "--connection=local", "--forks=1", "play.yml"]
    environment = {**os.environ, "ANSIBLE_CALLBACK_RESULT_FORMAT": "json", "ANSIBLE_NOCOLOR": "1"}
    done = subprocess.run(
        command, cwd=tmp_path, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )
    said = {host: [] for host in HOSTS}
    for host, message in re.findall(r'(?m)^ok: \[(\w)\].* => \{\n +"msg": (.*)', done.stdout):
        said[host].append(json.loads(message))
    assert "rescue of inner" in said["a"], done.stdout + done.stderr
    assert interpreted(tmp_path) == (done.returncode, said)


@pytest.mark.parametrize("task", ["{name: a, debug: {}, notify: b}", "{block: [], any_errors_fatal: true}"])
def test_it_refuses_a_keyword_that_it_lacks(task, tmp_path):
    write(tmp_path, {"play.yml": f"[{{hosts: nodes, tasks: [{task}]}}]"})
    with pytest.raises(Unknown):
        interpreted(tmp_path)
