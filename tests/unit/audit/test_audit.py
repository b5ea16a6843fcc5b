"""The audit's rows and reports, on made-up hosts."""

import csv
import io
import json
import re
from dataclasses import replace
from html.parser import HTMLParser

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._audit import (
    formats,
    host_report,
    page,
    problems,
    software,
)
from ansible_collections.gpufleet.cluster.plugins.module_utils._audit.problems import Minimums
from ansible_collections.gpufleet.cluster.plugins.module_utils._audit.row import Problem, Row
from ansible_collections.gpufleet.cluster.plugins.module_utils._health_agent import state as health_state
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import FleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.host import Host
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.plan import Change, Plan, Topic
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.systemd import Service
from ansible_collections.gpufleet.cluster.plugins.module_utils._node import planner
from ansible_collections.gpufleet.cluster.plugins.module_utils._node.node import NodeRequest
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.health.settings import Settings
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.apt import apt_plan
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.dnf import versionlock
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.packages import Installed
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.client.nodes import Node
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.node import slurmd_action
from lab.settings import CHECKOUT
from tests.support.fleets import fleet, healthy_row, made_up
from tests.support.gpu_host import NO_UNITS, GpuHost, xid

NO_ROLES = NodeRequest({}, [])


def having(name, *kinds):
    return healthy_row(name, problems=[Problem(kind, "check", "Made up.", "Do this.") for kind in kinds])


def raising(error):
    def function(*_):
        raise error

    return function


@pytest.fixture
def machine(tmp_path, monkeypatch):
    made = GpuHost(tmp_path)
    made.gpus({}, {})
    made.program("nvidia-ctk", "echo 'NVIDIA Container Toolkit CLI version 1.19.1'")
    monkeypatch.setattr(software, "default_runtime", lambda _host: {"default_runtime": "nvidia"})
    return made


def look(machine, requests=NO_ROLES, toolkit=""):
    seen = host_report.read_row(machine.host, requests, Settings.of({}), Minimums.of("", toolkit))
    return Row.of({"name": "gpu1", "row": seen.as_result()})


def test_a_healthy_hosts_row(machine):
    machine.write("usr/local/cuda-12.10/bin/nvcc", "")
    machine.write("usr/local/cuda-12.4/bin/nvcc", "")
    machine.write("usr/local/cuda-12/bin/nvcc", "")
    row = look(machine)
    assert (row.status, row.cards, row.driver, row.kernel_module) == ("ok", "2 x Made-up GPU", "580.95.05", "open")
    assert (row.toolkit, row.cuda_toolkits, row.pending_reboot) == ("1.19.1", ["12.4", "12.10"], None)


def test_problems_come_worst_first(machine):
    machine.log(xid(94), xid(79))
    machine.write("lib/modules/99.1.0/vmlinuz", "")
    row = look(machine, toolkit="1.20")
    assert [each.check for each in row.problems] == ["xid_79", "min_toolkit_version", "xid_94", "pending_reboot"]
    assert (row.status, row.healthy, row.pending_reboot) == ("unhealthy", False, "kernel 99.1.0 is installed")


@pytest.mark.parametrize("error", [FleetError("no such thing"), ValueError("no such thing")])
def test_a_part_that_fails_leaves_the_rest(machine, monkeypatch, error):
    monkeypatch.setattr(software, "default_runtime", raising(error))
    monkeypatch.setattr(planner, "make", raising(error))
    machine.log(xid(79))
    row = look(machine, NodeRequest({"nvidia_driver": {"state": "present"}}, ["nvidia_driver"]))
    assert [each.check for each in row.problems] == ["xid_79", "refusal"]
    assert "no such thing" in row.problems[1].message
    assert row.unchecked == ["Docker's default runtime could not be read: no such thing"]


def test_the_pin_is_read_as_the_roles_write_it(tmp_path):
    for name, version in (("apt", "580.95.05-*"), ("image", "1:580.95.05-0ubuntu1")):
        made = GpuHost(tmp_path / name)
        made.write(apt_plan.pin_file("nvidia-driver")[1:], apt_plan._pins([("nvidia-open", version)]))
        assert software.driver_pin(Host(made.root), {}, None) == "580.95.05"
    locks = versionlock.lines([("nvidia-driver", "3:580.95.05-1.el9")])
    GpuHost(tmp_path).write(versionlock.path(Host(tmp_path))[1:], versionlock.with_block("", "nvidia-driver", locks))
    assert software.driver_pin(Host(tmp_path), {}, None) == "580.95.05"
    for held, pin in ((True, "535.1.2"), (False, None)):
        assert (
            software.driver_pin(Host(tmp_path / "bare"), {"nvidia-smi": Installed("535.1.2-1", held=held)}, "535.1.2")
            == pin
        )


@pytest.mark.parametrize(
    ("state", "flags", "shown", "raised"),
    [
        ("MIXED", (), "mixed", False),
        ("IDLE", ("DYNAMIC_NORM",), "idle", False),
        ("MIXED", ("DRAIN",), "draining", True),
        ("IDLE", ("DRAIN",), "drained", True),
        ("DOWN", ("NOT_RESPONDING",), "down", True),
        ("IDLE", ("NOT_RESPONDING",), "not responding", True),
        ("IDLE", ("DRAIN", "INVALID_REG"), "invalid", True),
    ],
)
def test_slurms_state(machine, monkeypatch, state, flags, shown, raised):
    monkeypatch.setattr(
        software.site_drain, "this_node", lambda _host: Node("gpu1", state, flags, "why" if raised else None)
    )
    row = look(machine)
    assert (row.scheduler, row.scheduler_state) == ("slurm", shown)
    assert [each.message for each in row.problems] == [f"The Slurm node is {shown}: why"] * raised


def test_a_drained_hosts_scheduler_is_asked_once(machine):
    health_state.save(machine.host, health_state.State(awaits_resume=True))
    machine.program("systemctl", NO_UNITS)
    look(machine)
    assert [call.split()[-1] for call in machine.calls("systemctl")].count("slurmd") == 1


def test_a_silent_controller_and_a_stopped_agent_are_warnings(machine, monkeypatch):
    monkeypatch.setattr(software.agent, "find", lambda _host: software.agent.Agent(Service("ecs", exists=True)))
    assert [each.message for each in look(machine).problems] == ["The ECS agent is stopped."]
    monkeypatch.setattr(software.site_drain, "this_node", raising(FleetError("no answer")))
    assert [each.message for each in look(machine).problems] == ["The Slurm node is unknown: no answer"]


def test_the_plan_is_the_drift_and_nothing_is_said_twice():
    drained = slurmd_action.warnings_for(Node("gpu1", flags=("DRAIN",), partitions=("gpu",)))
    roles = {
        "nvidia_driver": Plan([Change("write a"), Change("load b")], ["It is old."]),
        "slurm_node": Plan(),
    }
    roles["slurm_node"].warn(drained)
    found = problems.of_plan(planner.NodePlan(roles, ["ecs_agent: No."], True), healthy_row("gpu1", scheduler="slurm"))
    assert [(each.kind, each.message) for each in found] == [
        ("drift", "site would refuse. ecs_agent: No."),
        ("drift", "nvidia_driver would write a; load b."),
        ("warning", "It is old."),
        ("drift", "An earlier run of site left the Slurm node drained."),
    ]


@pytest.mark.parametrize(("pending", "count"), [("kernel 7 is installed", 1), (None, 2)])
def test_a_warning_is_left_out_by_its_topic_and_not_by_its_words(pending, count):
    planned = Plan(warnings=["A reboot is due, in other words."])
    planned.warn({"Restart it.": Topic.PENDING_REBOOT})
    found = problems.of_plan(planner.NodePlan({"nvidia_driver": planned}), healthy_row("gpu1", pending_reboot=pending))
    assert [each.message for each in found] == planned.warnings[:count]


def test_a_modules_result_has_only_plain_strings(machine):
    machine.log(xid(79))
    row = look(machine)
    assert {type(each) for each in (row.as_result()["problems"][0]["kind"], *fleet(row).summary)} == {str}


@pytest.mark.parametrize(
    ("minimum", "driver", "floor"),
    [
        ("580.95.05", "580.95.05", None),
        ("580.95.05", "580.105.08", None),
        ("580.95.05", "580.65.06", "580.95.05"),
        (580, "570.1", "580"),
        (["580.95.05", "535.274.02"], "535.274.02", None),
        ("580.95.05, 535.274.02", "535.261.03", "535.274.02"),
        (["580.95.05", "535.274.02"], "550.163.01", "580.95.05"),
        (["580.95.05", "535.274.02"], "595.71.05", None),
        ("580.95.05", None, None),
        (None, "470.1", None),
    ],
)
def test_minimum_drivers(minimum, driver, floor):
    found = Minimums.of(minimum, "").problems(healthy_row("gpu1", driver=driver))
    assert [each.message for each in found] == [f"Driver {driver} is older than {floor}."] * bool(floor)


def test_a_fix_counts_only_once_it_is_loaded():
    (found,) = Minimums.of("580.95.05", "").problems(
        healthy_row("gpu1", driver="580.65.06", driver_installed="580.95.05")
    )
    assert found.advice == "Reboot, which loads 580.95.05."


def test_an_outdated_driver_is_sent_to_the_playbook_that_waits_for_jobs():
    (found,) = Minimums.of("580.95.05", "").problems(healthy_row("gpu1", driver="580.65.06"))
    assert found.advice == "Set nvidia_driver_version to 580.95.05 or later, and run upgrade_driver."


@pytest.mark.parametrize(
    ("driver", "toolkit", "said"),
    [("latest", "", "must be a version"), ("", 1.2, "needs quotes"), ("580.1.1,580.2.1", "", "one branch")],
)
def test_bad_minimums_are_refused(driver, toolkit, said):
    with pytest.raises(FleetError, match=said):
        Minimums.of(driver, toolkit)


def test_hosts_are_worst_first_and_fail_on_sees_every_kind():
    down, broken = Row.of({"name": "down", "unreachable": True, "msg": "x"}), Row.of({"name": "broken"})
    audit = fleet(
        having("n10"), having("n9"), down, broken, having("old", "outdated"), having("faulty", "drift", "unhealthy")
    )
    assert [row.name for row in audit.rows] == ["faulty", "down", "broken", "old", "n9", "n10"]
    assert audit.failures([]) == audit.failures(["warning"]) == []
    assert audit.failures(["drift", "unreachable", "unhealthy", "outdated"]) == [
        "unhealthy: faulty.",
        "unreachable: down, broken.",
        "drift: faulty, old.",
        "outdated: old.",
    ]
    assert fleet(down).failures([]) == []
    assert fleet(down, broken).failures([]) == ["No host could be audited. broken: It gave no answer."]


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.shape, self.texts, self.buttons = [], [], []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.shape.append((tag, [name for name, _ in attrs]))
        self.buttons += [dict(attrs)] * ("data-hosts" in dict(attrs))

    def handle_data(self, data):
        self.texts.append(data)


def records(audit):
    return list(csv.DictReader(io.StringIO(formats.as_csv(audit).removeprefix("\ufeff"))))


def test_a_large_fleet_is_whole_in_the_reports_and_short_in_the_table():
    audit = made_up(2000)
    report, shown = json.loads(formats.as_json(audit)), Page(page.render(audit))
    assert len(report["hosts"]) == len(records(audit)) == shown.shape.count(("tbody", [])) == 2000
    assert len(formats.table(audit)) < 70
    assert "and 1,980 more hosts, in the reports" in formats.table(audit)
    picks = {button["data-title"]: list(map(int, button["data-hosts"].split())) for button in shown.buttons}
    assert picks["Xid 79: the GPU fell off the bus."] == picks["unhealthy"] == [0, 1, 2]
    assert picks["Driver 535.261.03"] == [n for n, each in enumerate(report["hosts"]) if each["driver"] == "535.261.03"]
    assert shown.texts.count(" too old") == 2
    assert not {"src", "href"} & {name for _, names in shown.shape for name in names}


def with_text(text):
    row = healthy_row(text, text, scheduler="slurm", scheduler_state="drained", scheduler_reason=text, kernel=text)
    return fleet(replace(row, problems=[*problems.of_state(row), Problem("drift", "x", text)], unchecked=[text]))


@settings(max_examples=60)
@given(st.text("<>&\"'=+-@;,/ \t\r\n\x1b\u202e{}$`ab", min_size=1))
@example('"><script>alert(1)</script>')
@example("=cmd|' /C calc'!A0")
@example("x;=1+1")
def test_any_text_stays_text(text):
    audit = with_text(text)
    shown = Page(page.render(audit))
    assert shown.shape == Page(page.render(with_text("plain"))).shape
    assert text in shown.texts
    assert json.loads(formats.as_json(audit))["hosts"][0]["scheduler_reason"] == text
    assert all(line.isprintable() for line in formats.table(audit))
    for delimiter in ",;":
        _, cells = csv.reader(io.StringIO(formats.as_csv(audit)), delimiter=delimiter)
        assert not [cell for cell in cells if cell.strip().startswith(("=", "+", "-", "@"))]


def test_the_json_report_has_the_documented_fields():
    report = json.loads(formats.as_json(fleet(having("gpu1", "drift"))))
    (row,) = report["hosts"]
    manual = (CHECKOUT / "docs/audit.md").read_text().partition("## JSON")[2]
    assert {*report, *row, *row["problems"][0], *row["gpus"][0]} <= set(re.findall(r"`(\w+)`", manual))
    assert report["format"] == 1
