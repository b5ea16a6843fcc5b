"""Stand-ins for Slurm, the nodes and Ansible's tasks, on a made-up clock. The rounds and the Slurm pool are real."""

import contextlib
import json
from dataclasses import asdict, dataclass, field
from types import SimpleNamespace
from unittest import mock

from ansible_collections.gpufleet.cluster.plugins.module_utils._host import ownership
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import Refusal
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.host import Host
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.processes import Process
from ansible_collections.gpufleet.cluster.plugins.module_utils._schedulers import slurm
from ansible_collections.gpufleet.cluster.plugins.module_utils._schedulers.model import DrainRequests, Membership, Work
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.client.nodes import Node
from ansible_collections.gpufleet.cluster.plugins.plugin_utils.rollout import decision
from ansible_collections.gpufleet.cluster.plugins.plugin_utils.rollout.run_state import RunState

OLD, NEW = "535", "580"
CHANGE_SECONDS, REBOOT_SECONDS = 100, 200
UPGRADE = {"max_unavailable": 2, "max_failures": 3, "timeout": 10**5, "on_timeout": "resume", "reboot_timeout": 900}
MAINTENANCE = {"reason": "fan", "timeout": 3600, "force": False, "allow_terminate": False}
NO_HOST = {
    "systemd": SimpleNamespace(service=lambda _: SimpleNamespace(active=True)),
    "installation": SimpleNamespace(adopt=lambda _: None),
    "locks": SimpleNamespace(holding=lambda *_: contextlib.nullcontext(True)),
}
SILENT = {"unreachable": True, "msg": "No route to host"}


@dataclass
class Machine:
    name: str
    kind: str = "T4"
    driver: str = OLD
    # Before and after the upgrade.
    kernel_modules: tuple[str, str] = ("open", "open")
    busy_until: float = 0
    # Work that Slurm does not know of.
    container_until: float = 0
    drain: str | None = None
    # The reason for which Slurm has it down. A drain overwrites that.
    down: str | None = None
    # How a change ends: a phase, or `vanishes`.
    fate: str = "upgraded"
    reboots: bool = False
    silent_until: float = 0
    scheduled: bool = True
    refusal: str = ""
    faults: list = field(default_factory=list)
    phase: str = "none"
    decision: str = ""
    ends_at: float | None = None
    changes: int = 0
    drained: bool = False
    # By what is held: the node, or its drain.
    holds: dict = field(default_factory=dict)


class Fleet:
    def __init__(self, *machines):
        self.machines = {each.name: each for each in machines}
        self.now, self.most_out, self.slurm_down_until, self.runs = 1.0, 0, 0, 0

    def __getitem__(self, name):
        return self.machines[name]

    def wait(self, seconds):
        self.now += seconds
        for each in self.machines.values():
            if each.ends_at and each.ends_at <= self.now:
                each.ends_at = None
                if each.fate == "vanishes":
                    each.silent_until = float("inf")
                elif each.reboots:
                    each.reboots, each.silent_until = False, self.now + REBOOT_SECONDS
                else:
                    each.phase, each.driver = each.fate, NEW if each.fate == "upgraded" else OLD

    def _nodes(self, **_):
        return [
            Node(
                each.name,
                "DOWN" if each.down else "ALLOCATED" if each.busy_until > self.now else "IDLE",
                ("DRAIN",) * bool(each.drain) + ("NOT_RESPONDING",) * (each.silent_until > self.now),
                reason=each.drain or each.down,
                gpus={"": 1},
            )
            for each in self.machines.values()
            if each.scheduled
        ]

    def _apply(self, updates):
        for name, update in updates.items():
            each = self[name]
            assert update.state == "DRAIN" or each.phase != "working", f"{name} was resumed during its change"
            each.drain, each.drained = update.reason if update.state == "DRAIN" else None, True
            if each.down and update.state != "DRAIN":
                each.down = update.reason
        out = [each for each in self.machines.values() if each.drain or each.phase == "working"]
        self.most_out = max(self.most_out, len(out))

    def _work(self):
        left = {name: each.busy_until - self.now for name, each in self.machines.items()}
        return {name: [Work(f"job {name}", 1, seconds)] for name, seconds in left.items() if seconds > 0}

    def look(self, orders):
        if self.slurm_down_until > self.now:
            return {"msg": "Unable to contact slurm controller"}
        with (
            mock.patch.multiple(slurm, client=SimpleNamespace(find=self._nodes), _work_by_node=self._work, **NO_HOST),
            mock.patch.object(slurm.drains, "apply", self._apply),
        ):
            return asdict(slurm.carry_out(Host(), DrainRequests(**orders)))

    def hold(self, name, owner, state, purpose, lease=600, **_):
        """As node_owner and its action plugin do it, with each run on a machine of its own."""
        each, subject = self[name], "drain" if purpose == "drain" and state != "free" else "node"
        if each.silent_until > self.now:
            return SILENT
        found, work = each.holds.get(subject), "a driver upgrade" if each.ends_at and subject == "node" else ""

        def attempt(run):
            return ownership.take(name, found, run, self.now, work, lease)

        try:
            if state == "renewed":
                each.holds[subject] = ownership.renew(name, found, owner, self.now, lease)
            elif state != "released":
                hold = ownership.in_turn(attempt, owner, 0, print)
                each.holds.update({subject: hold} if state == "taken" else {})
            elif found and found.run.id == owner.id:
                del each.holds[subject]
        except ownership.Held as held:
            return {"msg": str(held), "held": held.as_dict()}
        except ownership.Lost as lost:
            return {"msg": str(lost)}
        contender = self.hold(name, owner, "free", purpose).get("msg", "") if subject == "drain" else ""
        return {"contender": contender}

    def _change(self, each, run_id):
        if each.ends_at or not (
            each.phase in ("none", "busy", "working") or (each.phase == "broken" and each.run != run_id)
        ):
            return
        assert each.busy_until <= self.now, f"{each.name} was changed under a job"
        assert each.drain or not each.scheduled or each.driver == NEW, f"{each.name} was changed in service"
        each.run = run_id
        if each.container_until > self.now:
            each.phase = "busy"
        elif each.driver == NEW:
            each.phase = "upgraded"
        else:
            each.changes += each.phase != "working"
            each.phase, each.ends_at = "working", self.now + CHANGE_SECONDS

    def ask(self, name, action, run_id=""):
        each = self[name]
        if each.silent_until > self.now:
            return SILENT
        if action == "place":
            place = Membership("slurm", "lab", name) if each.scheduled else Membership()
            return {"place": asdict(place), "faults": each.faults, "self_drained": False}
        modules = dict(zip(("kernel_module_from", "kernel_module_to"), each.kernel_modules, strict=True))
        if action == "plan":
            versions = {"driver_from": each.driver, "driver_to": NEW, "toolkit_from": "1", "toolkit_to": "1"}
            plan = {"work": each.driver != NEW, "kind": each.kind, "changes": [], "faults": each.faults, **versions}
            return {"msg": each.refusal} if each.refusal else plan | modules
        if action == "change":
            self._change(each, run_id)
        elif action == "close" and each.phase != "working":
            each.phase, each.run = "none", ""
        phase = "interrupted" if each.phase == "working" and not each.ends_at else each.phase
        said = {"step": "install", "message": f"It is {phase}.", "driver_from": OLD, "driver_to": NEW}
        return {"phase": phase, "run": each.run, **said, **modules}


class Playbook:
    """Its `steps` pause after each task, where another run may go on or this one be killed."""

    def __init__(self, fleet, job=decision.PREVIEW, limit=None, check=False, **settings):
        self.fleet, self.check, self.lines, self.result = fleet, check, [], {}
        fleet.runs += 1
        self.owner = ownership.Run(str(fleet.runs), f"run {fleet.runs}", Process("another machine", 1, "1"))
        settings = {**(UPGRADE if job == decision.PREVIEW else MAINTENANCE), **settings}
        self.steps = self._play(job, list(limit or fleet.machines), settings)

    def _rounds(self, ledger):
        fleet, looks, replies = self.fleet, [], []
        while True:
            decided = decision.decide(ledger, fleet.now, looks, replies, self.check)
            self.lines += [*decided.warnings, *decided.lines]
            self.result, ledger = json.loads(json.dumps(decided.result)), RunState.loads(decided.ledger.dumps())
            if self.result["over"]:
                return ledger
            assert ledger.rounds < 3000, self.lines[-10:]
            yield decided.pause
            held = [{"item": item, **fleet.hold(item["host"], self.owner, **item)} for item in self.result["holds"]]
            for item in self.result["change"]:
                assert fleet[item["host"]].holds["node"].run.id == self.owner.id
                fleet.ask(item["host"], "change", ledger.run)
            yield 1
            looks = [{"item": item, **fleet.look(item["orders"])} for item in self.result["slurm"]]
            yield 1
            asked = (*self.result["place"], *self.result["ask"])
            replies = held + [{"item": item, **fleet.ask(item["host"], item["action"])} for item in asked]
            yield 1

    def _play(self, job, names, settings):
        fleet, asked = self.fleet, ("place", "status", "plan")
        answers = {name: {"controller": "head", **{key: fleet.ask(name, key) for key in asked}} for name in names}
        purpose = {"drained": "drain", "resumed": "resume"}.get(settings.get("state"))
        for name in names if purpose else ():
            answers[name]["hold"] = fleet.hold(name, self.owner, "taken", purpose)
        try:
            ledger = yield from self._rounds(decision.begin(job, settings, answers, fleet.now))
        except Refusal:
            self._give_back(names, purpose)
            raise
        self._give_back(names, purpose)
        if job == decision.PREVIEW and not self.check:
            downloads = {name: fleet.ask(name, "download") for name in self.result["download"]}
            yield from self._rounds(decision.begin_rollout(ledger, downloads, fleet.now))

    def _give_back(self, names, purpose):
        for name in names if purpose else ():
            self.fleet.hold(name, self.owner, "released", purpose)

    def go(self, steps=None, until=lambda: False):
        for number, seconds in enumerate(self.steps, 1):
            self.fleet.wait(seconds)
            if number == steps or until():
                break
        return self

    @property
    def outcomes(self):
        return {name: host["result"] for name, host in self.result["summary"]["hosts"].items()}

    @property
    def said(self):
        return " ".join(" ".join([*self.lines, self.result["failure"]]).split())


def side_by_side(*playbooks):
    due = dict.fromkeys(playbooks, playbooks[0].fleet.now)
    while due:
        playbook = min(due, key=due.get)
        playbook.fleet.wait(max(0, due[playbook] - playbook.fleet.now))
        if (seconds := next(playbook.steps, None)) is None:
            del due[playbook]
        else:
            due[playbook] = playbook.fleet.now + seconds
