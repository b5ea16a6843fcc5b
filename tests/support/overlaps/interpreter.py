"""Runs a playbook's real YAML as Ansible's linear strategy does with one fork. It refuses a keyword that it lacks."""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import jinja2
import yaml

from .scheduler import Unknown
from .templates import Variables

INHERITED = {"delegate_to", "ignore_errors", "ignore_unreachable", "run_once", "timeout"}
OWN = {"name", "vars", "when", "loop", "register", "failed_when", "changed_when"}
WITHOUT_EFFECT = {"become", "diff", "loop_control", "no_log", "tags", "throttle"}
KEYWORDS = INHERITED | OWN | WITHOUT_EFFECT
PLAY_KEYWORDS = {"name", "hosts", "become", "gather_facts", "strategy", "vars", "tasks"}
ROLE_OPTIONS = {"name", "tasks_from", "defaults_from", "rolespec_validate", "apply"}


@functools.cache
def load(path):
    return yaml.load(path.read_text(), yaml.CSafeLoader)


@functools.cache
def _role_variables(folder, name):
    files = sorted((folder / name).glob("*.yml")) or [each for each in [folder / f"{name}.yml"] if each.exists()]
    return {key: value for file in files for key, value in load(file).items()}


@functools.cache
def _task_file(folder, name):
    return folder / name, (folder / name).parent


def _only(given, known):
    if unknown := set(given) - known:
        raise Unknown(f"The keywords {sorted(unknown)}")


def _listed(value):
    return value if isinstance(value, list) else [value]


@dataclass(frozen=True)
class Scope:
    """What a task has from the blocks, imports and includes around it."""

    folder: Path
    keywords: dict = field(default_factory=dict)
    conditions: tuple = ()
    defaults: dict = field(default_factory=dict)
    role_vars: dict = field(default_factory=dict)
    task_vars: dict = field(default_factory=dict)
    include_vars: dict = field(default_factory=dict)

    def under(self, task):
        return replace(
            self,
            keywords={**self.keywords, **{key: task[key] for key in INHERITED & task.keys()}},
            conditions=(*self.conditions, *_listed(task.get("when", []))),
            task_vars={**self.task_vars, **task.get("vars", {})},
        )


@dataclass
class Task:
    """A task as an action sees it, for one host and one item."""

    name: str
    action: str
    args: dict
    host: str
    variables: Variables
    timeout: float | None
    # Any host's variables for this task.
    variables_of: Callable


class Playbook:
    """`perform` carries out a `Task`, and returns its result."""

    def __init__(self, roles, groups, extra_vars, perform):
        self.roles, self.extra_vars, self.perform = roles, extra_vars, perform
        self.groups = {**groups, "all": list(dict.fromkeys(host for hosts in groups.values() for host in hosts))}
        self.facts = {host: {} for host in (*self.groups["all"], "localhost")}
        self.failed, self.unreachable, self.ended, self.errors = set(), set(), set(), []

    def run(self, path):
        """The exit code."""
        for play in load(path):
            _only(play, PLAY_KEYWORDS)
            self.hosts, self.ended, self.play_vars = [], set(), play.get("vars", {})
            # An imported role's variables are the whole play's.
            self.public_defaults, self.public_vars = {}, {}
            self.magic = {"groups": self.groups, "ansible_check_mode": False, "ansible_verbosity": 0}
            self.magic |= {"playbook_dir": str(path.parent), "hostvars": self.facts, "ansible_forks": 1}
            self.magic |= {"ansible_run_tags": ["all"], "ansible_skip_tags": []}
            scope = Scope(path.parent)
            for pattern in _listed(self._variables("localhost", scope).render(play["hosts"])):
                for name in re.split("[,:]", pattern):
                    _only([name], {*self.groups, *self.facts})
                    self.hosts += self.groups.get(name, [name])
            self.magic["ansible_play_hosts_all"] = self.hosts
            self._tasks(play["tasks"], self.hosts, scope)
        return 4 if self.unreachable else 2 if self.failed else 0

    def _active(self, hosts):
        return [host for host in hosts if not (host in self.failed or host in self.unreachable or host in self.ended)]

    def _variables(self, host, scope, **more):
        own = {"inventory_hostname": host, "group_names": [name for name in self.groups if host in self.groups[name]]}
        own["ansible_play_hosts"] = own["ansible_play_batch"] = self._active(self.hosts)
        return Variables(
            ({**self.magic, **own, **more}, False),
            (self.extra_vars, True),
            (scope.include_vars, True),
            (self.facts[host], False),
            (scope.task_vars, True),
            (scope.role_vars, True),
            (self.public_vars, True),
            (self.play_vars, True),
            (scope.defaults, True),
            (self.public_defaults, True),
        )

    def _tasks(self, tasks, hosts, scope):
        for task in tasks:
            if not (active := self._active(hosts)):
                return
            if "block" in task:
                _only(task, {"block", "rescue", "always", "name", "vars", "when", *INHERITED, *WITHOUT_EFFECT})
                self._block(task, active, scope.under(task))
                continue
            action, *others = task.keys() - KEYWORDS
            if others:
                raise Unknown(f"The keywords of the task {task}")
            if action.startswith("ansible.builtin.import_"):
                self._enter(action, task[action], active, scope.under(task))
            else:
                self._task(task, action, active, scope)

    def _block(self, block, hosts, scope):
        self._tasks(block["block"], hosts, scope)
        if "rescue" in block:
            rescued = [host for host in hosts if host in self.failed]
            self.failed -= set(rescued)
            self._tasks(block["rescue"], rescued, scope)
        failed = self.failed.intersection(hosts)
        self.failed -= failed
        self._tasks(block.get("always", []), hosts, scope)
        self.failed |= failed

    def _enter(self, action, given, hosts, scope):
        """A file of tasks, or a role."""
        options = given if isinstance(given, dict) else {"file": given}
        scope, name = scope.under(options.get("apply", {})), options.get("file")
        if action.endswith("_role"):
            _only(options, ROLE_OPTIONS)
            role = self.roles / options["name"].rpartition(".")[2]
            defaults = _role_variables(role / "defaults", options.get("defaults_from", "main"))
            own = _role_variables(role / "vars", "main")
            if "import_" in action:
                self.public_defaults.update(defaults)
                self.public_vars.update(own)
            scope = replace(scope, folder=role / "tasks", defaults=scope.defaults | defaults)
            scope, name = replace(scope, role_vars=scope.role_vars | own), f"{options.get('tasks_from', 'main')}.yml"
        path, folder = _task_file(scope.folder, name)
        self._tasks(load(path), hosts, replace(scope, folder=folder))

    def _task(self, task, action, hosts, outer):
        scope, including = outer.under(task), {}
        once = scope.keywords.get("run_once")
        for host in hosts[:1] if once else hosts:
            result = self._looped(task, action, host, scope)
            result.setdefault("changed", False)
            for each in self.hosts if once else [host]:
                self.facts[each].update(result.get("ansible_facts", {}))
                if "register" in task:
                    self.facts[each][task["register"]] = result
            if result.get("unreachable"):
                if not scope.keywords.get("ignore_unreachable"):
                    self.unreachable.add(host)
                    self.errors.append(f"{host}: {result.get('msg')}")
            elif result.get("failed") and not scope.keywords.get("ignore_errors"):
                self.errors.append(f"{host}: {result.get('msg')}")
                for each in self.hosts if once else [host]:
                    self.failed.add(each)
                    self.facts[each]["ansible_failed_result"] = result
            elif action == "ansible.builtin.meta" and not result.get("skipped"):
                self.ended.update({"end_play": self.hosts, "end_host": [host]}[task[action]])
            elif "include_" in action:
                for each in (each for each in result.get("results", [result]) if "includes" in each):
                    including.setdefault(json.dumps(each["includes"]), []).append(host)
        for item, its_hosts in including.items():
            # An include passes on its variables, and none of its other keywords.
            inner = replace(outer, include_vars=outer.include_vars | task.get("vars", {}) | json.loads(item))
            self._enter(action, task[action], its_hosts, inner)

    def _looped(self, task, action, host, scope):
        variables = self._variables(host, scope)
        try:
            if "loop" not in task:
                return self._once(task, action, host, scope, {})
            _only(task.get("loop_control", ()), {"label", "loop_var"})
            name = task.get("loop_control", {}).get("loop_var", "item")
            try:
                items = variables.render(task["loop"])
            except jinja2.UndefinedError:
                if variables.holds(list(scope.conditions)):
                    raise
                items = []
            results = [{**self._once(task, action, host, scope, {name: item}), name: item} for item in items]
        except jinja2.UndefinedError as error:
            return {"failed": True, "msg": f"The task {task.get('name')} has an undefined variable: {error}"}
        flags = {flag: True for flag in ("changed", "failed", "unreachable") if any(each.get(flag) for each in results)}
        said = " ".join(str(each.get("msg")) for each in results if each.get("failed") or each.get("unreachable"))
        return {"results": results, "skipped": all(each.get("skipped") for each in results), "msg": said, **flags}

    def _once(self, task, action, host, scope, item):
        variables = self._variables(host, scope, **item)
        if not variables.holds(list(scope.conditions)):
            return {"skipped": True, "changed": False}
        if action.startswith("ansible.builtin.include_") or action == "ansible.builtin.meta":
            return {"includes": item}
        keywords = variables.render(scope.keywords)
        # Its argument reads a file, and the variables of these runs are valid.
        args = {} if action.endswith(".validate_argument_spec") else variables.render(task[action] or {})
        name, target = variables.render(task["name"]), keywords.get("delegate_to", host)
        variables_of = functools.partial(self._variables, scope=scope)
        result = self.perform(Task(name, action, args, target, variables, keywords.get("timeout"), variables_of))
        if result.get("unreachable"):
            return result
        result = {"changed": False, "failed": False, **result}
        after = self._variables(host, scope, **item, **{task.get("register", "_"): result})
        return result | {
            key: after.holds(task[f"{key}_when"]) for key in ("changed", "failed") if f"{key}_when" in task
        }
