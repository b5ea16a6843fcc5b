"""The work of a pin grows in step with the file. It is counted in calls, which a busy machine does not change."""

import cProfile
import pstats

import pytest
import yaml

from tests.support.eci import AMD, DRIVER, GPU, T4, attempt, container, dump, metadata, plain, step, workflow


def cost(text, **options):
    with cProfile.Profile() as profile:
        result = attempt(text, **(options or {"gpu_model": "T4"}))
    assert not result.get("failed"), result["msg"]
    return pstats.Stats(profile).total_calls, result


def pods(count):
    return [plain("Pod", name=f"pod-{at}") for at in range(count)]


def misplaced(count):
    return [{**plain(), "metadata": {"name": f"app-{at}", **metadata(T4, "tesla=550")}} for at in range(count)]


def mostly_others(count):
    others = [{"apiVersion": "v1", "kind": "ConfigMap", "data": dict.fromkeys("abcdef", "v")} for _ in range(count)]
    return [*others, *misplaced(count // 10)]


def listed(items):
    return dump({"apiVersion": "v1", "kind": "List", "items": items})


@pytest.mark.parametrize("items", [pods, misplaced, mostly_others])
def test_a_list_costs_under_twice_its_items_apart(items):
    (whole, together), (apart, alone) = cost(listed(items(10))), cost(dump(*items(10)))
    assert together["definitions"] == alone["definitions"]
    assert whole < 2 * apart


def one_alias(count):
    shared = container()
    return dump(workflow(*({"name": f"t{at}", "container": shared} for at in range(count))))


def one_merge_key(count):
    return one_alias(count).replace("container: *id001", "container:\n      <<: *id001\n      name: other")


def misplaced_in_all_templates(count):
    return dump({**workflow(*(step(f"t{at}", **metadata(T4)) for at in range(count))), "metadata": metadata(T4)})


@pytest.mark.parametrize(
    "text", [lambda count: listed(pods(count)), one_alias, one_merge_key, misplaced_in_all_templates]
)
def test_four_times_the_size_is_about_four_times_the_work(text):
    assert cost(text(32))[0] < 4.2 * cost(text(8))[0]


def test_an_alias_is_written_out_only_where_the_values_come_to_differ():
    result = cost(one_alias(3), gpu_model="T4", templates=[{"name": "t2", "instance_types": [AMD]}])[1]
    templates = yaml.safe_load(result["text"])["spec"]["templates"]
    assert [each["container"].get("resources") for each in templates] == [{"limits": {GPU: 1}}] * 2 + [None]
    assert (result["text"].count("*id001"), result["text"].count(DRIVER)) == (1, 2)
