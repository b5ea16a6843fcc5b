import random
from collections import Counter
from dataclasses import replace

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import Refusal
from ansible_collections.gpufleet.cluster.plugins.plugin_utils.rollout.waves import Budget, Job, Node, plan

HOUR, WEEK = 3600, 7 * 86400
SHORT = (Job("short", 1, 60),)
LONG = (Job("long", 1, WEEK, seconds_run=WEEK),)
DONE = Node("done", kind="H100", verified=True)


def todo(name, kind="H100", **state):
    return Node(name, kind=kind, pending=True, **state)


def drained(name, kind="H100", **state):
    return todo(name, kind, out=True, ours=True, **state)


@pytest.mark.parametrize(
    ("value", "of_200"),
    [(3, 3), ("3", 3), (3.0, 3), ("3.0", 3), (" 3\r\n", 3), ("10%", 20), ("10 %", 20), ("100%", 200), (500, 500)],
)
def test_budgets_as_awx_or_the_command_line_send_them(value, of_200):
    assert Budget.of(value).nodes(200) == of_200


@pytest.mark.parametrize(("total", "nodes"), [(1, 1), (9, 1), (19, 1), (20, 2)])
def test_a_percentage_rounds_down_but_not_to_nothing(total, nodes):
    assert Budget.of("10%").nodes(total) == nodes


@pytest.mark.parametrize(
    "value",
    [0, "0", "0%", -1, "101%", 0.1, "2.5", "2.5%", "", "%", "10%%", "ten", "1,000", True, None, [3], float("nan")],
)
def test_a_bad_budget_is_refused_with_what_was_given_and_what_would_do(value):
    with pytest.raises(Refusal, match=r"max_unavailable must be .* such as 3, .* 1% to 100%") as refusal:
        Budget.of(value)
    assert str(refusal.value).endswith(f"not {value!r}.")


def test_one_canary_of_each_kind_goes_first():
    wave = plan([todo("h1", jobs=SHORT), todo("h2"), todo("h3"), todo("a1", "A100"), todo("a2", "A100")], Budget(5))
    assert wave.drain == ("a1", "h2")
    assert wave.waiting == "The other nodes wait until the canary is verified: a1, h2."


def test_a_new_kind_gets_the_last_slot_before_a_verified_one():
    assert plan([DONE, todo("h1"), todo("a1", "A100", jobs=LONG)], Budget(1)).drain == ("a1",)


def test_nothing_else_moves_while_a_canary_is_changed():
    wave = plan([DONE, todo("h1"), drained("h2"), drained("a1", "A100", working=True), todo("a2", "A100")], Budget(9))
    assert (wave.drain, wave.start, wave.stuck) == ((), (), False)


def test_the_canary_of_another_run_is_waited_for():
    wave = plan([Node("h1", kind="H100", out=True, ours=True, working=True), todo("h2")], Budget(9))
    assert (wave.drain, wave.stuck) == ((), False)


def test_a_node_that_others_drained_is_the_canary_only_when_no_other_can_be():
    nodes = [todo("suspect", out=True), todo("healthy")]
    assert (plan(nodes, Budget(2)).drain, plan(nodes, Budget(2)).start) == (("healthy",), ())
    assert (plan(nodes, Budget(1)).drain, plan(nodes, Budget(1)).start) == ((), ("suspect",))


def test_idle_nodes_go_first_and_then_those_that_empty_soonest():
    unlimited = (Job("unlimited", 1, None, seconds_run=HOUR),)
    nodes = [DONE, todo("a", jobs=LONG), todo("b", jobs=unlimited), todo("c", jobs=SHORT), todo("d")]
    assert plan(nodes, Budget(4)).drain == ("d", "c", "b", "a")


def test_a_full_node_goes_before_one_whose_drain_would_idle_seven_gpus():
    nodes = [DONE, todo("a", gpus=8, jobs=(Job("1", 1, HOUR),)), todo("b", gpus=8, jobs=(Job("2", 8, HOUR),))]
    assert plan(nodes, Budget(1)).drain == ("b",)


def test_the_nodes_of_one_job_go_together():
    nodes = [todo(name, jobs=(Job(job, 1, HOUR),)) for name, job in zip("abcd", "1212")]
    assert plan([DONE, *nodes], Budget(2)).drain == ("a", "c")


def test_a_long_job_holds_only_its_own_slot():
    wave = plan([DONE, drained("slow", jobs=LONG), drained("empty"), todo("next"), todo("last")], Budget(3))
    assert (wave.start, wave.drain, wave.waiting) == (("empty",), ("last",), "The budget of 3 is in use.")


def test_a_canary_under_a_long_job_does_not_hold_up_another_kind():
    assert plan([DONE, drained("a1", "A100", jobs=LONG), todo("h1")], Budget(2)).drain == ("h1",)


@pytest.mark.parametrize(("jobs", "drain"), [((), ("h2",)), (SHORT, ("h2",)), (LONG, ())])
def test_a_canary_under_a_long_job_is_overtaken_by_one_much_quicker_node(jobs, drain):
    assert plan([drained("h1", jobs=LONG), todo("h2", jobs=jobs), todo("h3", jobs=jobs)], Budget(3)).drain == drain


def test_a_kind_with_no_canary_goes_before_a_second_busy_one():
    nodes = [drained("h1", jobs=LONG), todo("h2", jobs=SHORT), todo("a1", "A100", jobs=LONG)]
    assert plan(nodes, Budget(2)).drain == ("a1",)


def test_it_says_when_others_use_up_the_budget():
    wave = plan([DONE, todo("h1"), *(Node(f"down{n}", out=True) for n in range(5))], Budget(2))
    assert (wave.drain, wave.limit, wave.out, wave.stuck) == ((), 2, 5, True)
    assert wave.waiting == (
        "The budget of 2 is used up by nodes that others took out or a rollout left out: "
        "down0, down1, down2 and 2 more."
    )


def test_it_says_when_others_use_part_of_the_budget():
    wave = plan([DONE, todo("h1"), todo("h2"), Node("down", out=True)], Budget(2))
    assert wave.waiting == "The budget of 2 is in use, 1 of it by nodes that this run is not changing: down."
    assert not wave.stuck


def test_a_percentage_also_holds_in_each_cluster():
    small = [todo("s1", cluster="small"), Node("s2", cluster="small", out=True)]
    wave = plan([DONE, *small, *(Node(f"b{n}", cluster="big") for n in range(7))], Budget.of("50%"))
    assert wave.drain == ()
    assert wave.waiting.startswith("The budget of 1 in small is used up")


def test_a_node_that_others_drained_is_waited_for_and_changed_with_no_budget_left():
    busy = plan([DONE, todo("theirs", out=True, jobs=SHORT)], Budget(1))
    assert (busy.start, busy.stuck, busy.waiting) == ((), False, "Jobs still run on theirs.")
    assert plan([DONE, todo("theirs", out=True), Node("down", out=True)], Budget(1)).start == ("theirs",)


@pytest.mark.parametrize("nodes", [[], [DONE]])
def test_a_finished_fleet_is_not_stuck(nodes):
    wave = plan(nodes, Budget.of("10%"))
    assert (wave.drain, wave.start, wave.waiting, wave.stuck) == ((), (), "", False)


def any_node(rng, name):
    stage = rng.choices(["pending", "verified", "failed", "outside"], [12, 1, 1, 2])[0]
    out, working = rng.random() < 0.2, rng.random() < 0.03
    jobs = tuple(
        Job(str(rng.randrange(9)), rng.randrange(5), rng.choice([None, -5, 60, HOUR, WEEK]), rng.uniform(0, WEEK))
        for _ in range(0 if working else rng.choice([0, 0, 1, 2]))
    )
    return Node(
        name,
        cluster=rng.choice(["slurm", "slurm", "ecs"]),
        kind="" if stage == "outside" else rng.choice(["A100", "H100", "H100"]),
        pending=stage == "pending",
        verified=stage == "verified",
        out=out,
        ours=out and rng.random() < 0.5,
        working=working,
        gpus=rng.choice([0, 1, 8]),
        jobs=jobs,
    )


@pytest.fixture(scope="module")
def rounds():
    rng, found = random.Random(1), []
    for _ in range(1500):
        nodes = [any_node(rng, f"n{number}") for number in range(rng.randrange(1, 20))]
        budget = rng.choice([Budget(rng.randint(1, 8)), Budget(rng.randint(1, 100), percent=True)])
        found.append(({node.name: node for node in nodes}, budget, plan(nodes, budget)))
    return found


def test_no_drain_goes_over_the_budget_whoever_took_nodes_out(rounds):
    for nodes, budget, wave in rounds:
        for name in wave.drain:
            for group in (
                list(nodes.values()),
                [node for node in nodes.values() if node.cluster == nodes[name].cluster],
            ):
                out = sum(node.out or node.working or node.name in wave.drain for node in group)
                assert out <= budget.nodes(len(group))


def test_only_our_nodes_are_taken_and_only_drained_and_empty_ones_are_changed(rounds):
    for nodes, _, wave in rounds:
        taken = wave.drain + wave.start
        assert len(set(taken)) == len(taken)
        assert all(nodes[name].pending and not nodes[name].working for name in taken)
        assert not any(nodes[name].out for name in wave.drain)
        assert all(nodes[name].out and not nodes[name].jobs for name in wave.start)


def test_an_unverified_kind_has_one_node_changed_at_a_time_and_the_rest_waits(rounds):
    for nodes, _, wave in rounds:
        verified = {node.kind for node in nodes.values() if node.verified}
        on_trial = {node.kind for node in nodes.values() if node.working and node.kind} - verified
        taken = Counter(nodes[name].kind for name in wave.drain + wave.start)
        assert all(count == 1 and kind not in on_trial for kind, count in taken.items() if kind not in verified)
        if on_trial or any(nodes[name].kind not in verified for name in wave.start):
            assert not verified & set(taken)


def test_no_busy_node_is_drained_while_an_idle_one_like_it_is_left(rounds):
    for nodes, _, wave in rounds:
        left = [node for node in nodes.values() if node.pending and node.name not in wave.drain]
        idle = {(node.cluster, node.kind) for node in left if not (node.out or node.working or node.jobs)}
        assert not idle & {(nodes[name].cluster, nodes[name].kind) for name in wave.drain if nodes[name].jobs}


def test_a_reason_is_given_exactly_when_nodes_are_left(rounds):
    for nodes, _, wave in rounds:
        left = {name for name, node in nodes.items() if node.pending and not node.working}
        assert bool(wave.waiting) == bool(left - {*wave.drain, *wave.start})
        if wave.stuck:
            assert "used up" in wave.waiting


def test_the_order_of_the_inventory_does_not_matter(rounds):
    for nodes, budget, wave in rounds:
        assert plan(list(nodes.values())[::-1], budget) == wave


def a_round_later(node, wave, endless):
    if node.working:
        return replace(node, working=False, pending=False, verified=True, out=not node.ours, ours=False)
    if node.name in wave.start:
        return replace(node, working=True)
    if node.name in wave.drain:
        return replace(node, out=True, ours=True)
    if node.name == endless:
        return replace(node, jobs=tuple(replace(job, seconds_run=job.seconds_run + HOUR) for job in node.jobs))
    # The queue is full: only a drained node ever empties.
    return replace(node, jobs=()) if node.out else node


@pytest.mark.parametrize("seed", range(40))
def test_every_other_node_is_upgraded_while_one_job_never_ends(seed):
    rng = random.Random(seed)
    nodes = [
        todo(f"n{n}", rng.choice(["A100", "H100"]), jobs=(Job(str(n), 1, None, rng.uniform(1, HOUR)),))
        for n in range(rng.randrange(2, 12))
    ]
    # It looks like the quickest of all, so it is picked as a canary.
    nodes.append(todo("endless", jobs=(Job("endless", 1, None),)))
    budget = Budget(rng.randint(2, 4))
    for _ in range(60):
        wave = plan(nodes, budget)
        assert not wave.stuck
        nodes = [a_round_later(node, wave, "endless") for node in nodes]
        assert sum(node.out for node in nodes) <= budget.amount
    assert [node.name for node in nodes if not node.verified] == ["endless"]
