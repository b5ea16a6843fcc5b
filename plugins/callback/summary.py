# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
name: summary
type: stdout
short_description: Show only plans, progress and results
version_added: 1.3.0
description:
  - Shows what this collection's playbooks have to say to a person, along with warnings, failures, diffs and the
    messages of M(ansible.builtin.debug). It leaves out the name and status of each task.
  - Hosts that have the same message share one line, such as C(gpu[01-64]).
  - AWX has its own callback, so this one is for a terminal.
author: gpufleet (@gpufleet)
requirements:
  - Set C(stdout_callback = gpufleet.cluster.summary) under C([defaults]) in C(ansible.cfg).
"""

from collections.abc import Mapping
from typing import Any

from ansible.plugins.callback import CallbackBase

from ..module_utils._host import wording
from ..plugin_utils.plan_report import folded

DEBUG = ("debug", "ansible.builtin.debug", "ansible.legacy.debug")
FAILED = "FAILED on"
UNREACHABLE = "UNREACHABLE:"
SAID = ""


def _parts(result: Any) -> tuple[str, Any, dict[str, Any]]:
    """The host, the task and its values. ansible-core 2.19 made their names public."""
    if hasattr(result, "result"):
        return result.host.name, result.task, result.result
    return result._host.name, result._task, result._result


def _text(values: Mapping[str, Any]) -> str:
    if "results" in values:
        failed = [each for each in values["results"] if each.get("failed") or each.get("unreachable")]
        return "\n".join(dict.fromkeys(filter(None, map(_text, failed or values["results"]))))
    parts = [values.get(key) for key in ("censored", "msg", "stderr", "module_stderr")]
    lines = [line for part in parts if part for line in (part if isinstance(part, list) else [part])]
    return "\n".join(map(wording.one_line, "\n".join(map(str, lines)).splitlines()))


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = "gpufleet.cluster.summary"

    def __init__(self) -> None:
        super().__init__()
        # Of the present task: the hosts that have each kind of message and its text.
        self._hosts: dict[tuple[str, str], list[str]] = {}
        # Ansible counts the failure of a task with run_once against the first host, which may be healthy.
        self._failed_for_all: set[str] = set()

    def _note(self, kind: str, text: str, host: str) -> None:
        """A failure is shown at once, since its task may go on for an hour on other hosts."""
        hosts = self._hosts.setdefault((kind, text), [])
        if kind and not hosts:
            self._display.display(f"{kind} {wording.one_line(host)}: {text}", color="red")
        hosts.append(host)

    def _end_task(self, *_arguments: object, **_keywords: object) -> None:
        for (kind, text), hosts in self._hosts.items():
            names = folded((text, host) for host in (hosts[1:] if kind else hosts)).get(text)
            if not kind:
                self._display.display(text if hosts == ["localhost"] else f"{names}: {text}")
            elif names:
                self._display.display(f"{kind} {names}: the same as on {wording.one_line(hosts[0])}.", color="red")
        self._hosts.clear()

    v2_playbook_on_task_start = v2_playbook_on_handler_task_start = _end_task

    def v2_playbook_on_play_start(self, play: Any) -> None:
        self._end_task()
        self._display.display(f"==> {play.get_name()}")

    def v2_playbook_on_no_hosts_matched(self) -> None:
        self._display.display("No host matches.")

    def v2_on_file_diff(self, result: Any) -> None:
        values = _parts(result)[2]
        for each in values.get("results", [values]):
            if each.get("changed") and each.get("diff"):
                self._display.display(self._get_diff(each["diff"]).rstrip())  # type: ignore[no-untyped-call]

    def v2_runner_on_ok(self, result: Any) -> None:
        host, task, values = _parts(result)
        self._handle_warnings(values)
        if task.action in DEBUG:
            variable = task.args.get("var")
            self._note(SAID, f"{variable}: {values.get(variable)}" if variable else _text(values), host)

    def v2_runner_item_on_ok(self, result: Any) -> None:
        self._handle_warnings(_parts(result)[2])

    v2_runner_item_on_failed = v2_runner_item_on_ok

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        host, task, values = _parts(result)
        self._handle_warnings(values)
        if ignore_errors:
            return
        text = _text(values) or f"The task '{task.get_name()}' failed."
        if task.run_once:
            self._failed_for_all.add(host)
            self._display.display(f"FAILED: {text}", color="red")
        else:
            self._note(FAILED, text, host)

    def v2_runner_on_unreachable(self, result: Any) -> None:
        host, task, values = _parts(result)
        if not task.ignore_unreachable:
            self._note(UNREACHABLE, _text(values), host)

    def v2_playbook_on_stats(self, stats: Any) -> None:
        self._end_task()
        failed = set(stats.failures) - self._failed_for_all
        outcomes = folded(
            ("Unreachable" if host in stats.dark else "Failed" if host in failed else "", host)
            for host in stats.processed
        )
        bad = [f"{outcome}: {hosts}." for outcome, hosts in sorted(outcomes.items()) if outcome]
        if stats.failures and not failed:
            bad.insert(0, "The run has failed.")
        self._display.display(" ".join(bad) or "The run has ended without a failure.", color="red" if bad else "green")
