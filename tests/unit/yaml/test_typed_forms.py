"""Edits of YAML as people type it. libyaml, from which Kubernetes' reader descends, judges the results."""

import copy
import difflib
import random
import re

import pytest
import yaml

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import Refusal
from ansible_collections.gpufleet.cluster.plugins.module_utils._yaml.document import Document
from tests.support.eci import GPU, pinned
from tests.support.typed_yaml import Typist

NEW = ["v", "true", 7, "two\nlines", {"p": {"q": "r"}}, ["p", {"q": 1}], {}]
GONE = "gone"


def read(text):
    return unshared(yaml.load(text, yaml.CSafeLoader))


def unshared(value):
    if isinstance(value, dict):
        return {key: unshared(item) for key, item in value.items()}
    return [unshared(item) for item in value] if isinstance(value, list) else value


def paths(value, path=()):
    steps = range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ()
    for step in steps:
        if isinstance(value, list) or isinstance(step, str):
            yield (*path, step)
            yield from paths(value[step], (*path, step))


def at(value, path):
    return at(value[path[0]], path[1:]) if path else value


def pruned(value):
    """Without what is marked as gone, and without what that leaves empty."""
    if not value or not isinstance(value, (dict, list)):
        return value
    if isinstance(value, list):
        return [item for item in map(pruned, value) if item != GONE] or GONE
    return {key: item for key, item in zip(value, map(pruned, value.values()), strict=True) if item != GONE} or GONE


def draw_edits(chance, data, actions):
    """Values to set, paths to remove, and the data that must come of them."""
    expected, values, removals, taken = copy.deepcopy(data), {}, [], []
    places = list(paths(data))
    for path in chance.sample(places, min(len(places), chance.choice([1, 1, 2, 6]))):
        if any(path[: len(other)] == other[: len(path)] for other in taken):
            continue
        former, new, action = at(data, path), chance.choice(NEW), chance.choice(actions)
        if action == "remove":
            removals.append(path)
            new = GONE
        elif action == "set":
            values[path] = new
        elif isinstance(former, dict):
            values[(*path, "new", "er")] = new
            new = {**former, "new": {"er": new}}
        elif isinstance(former, list):
            new = values[path] = [*former, new]
        else:
            continue
        at(expected, path[:-1])[path[-1]] = new
        taken.append(path)
    if chance.random() < 0.3 or pruned(expected) == GONE:
        values[("last",)] = expected["last"] = "v"
    return values, removals, pruned(expected)


def cases(batch):
    for seed in range(batch * 100, (batch + 1) * 100):
        chance = random.Random(seed)
        text = Typist(chance).text()
        yield chance, text, Document(text, "f", kubernetes=True)


@pytest.mark.parametrize("batch", range(3))
def test_an_edit_succeeds_and_changes_only_what_it_names(batch):
    for chance, text, document in cases(batch):
        assert document.data == read(text), text
        values, removals, expected = draw_edits(chance, document.data, ["set", "add", "remove"])
        try:
            document.edit(values, removals)
        except Refusal as refusal:
            pytest.fail(f"{refusal} {text!r} {values} {removals}")
        assert read(document.text) == document.data == expected, text
        assert re.findall(r"# note \d+;", document.text) == re.findall(r"# note \d+;", text), text
        assert "\r\n" not in text or "\n" not in document.text.replace("\r\n", ""), text


def test_an_addition_keeps_each_remark_and_each_line_but_those_that_it_is_in():
    for chance, text, document in cases(3):
        values, _, _ = draw_edits(chance, document.data, ["add"])
        document.edit(values)
        assert re.findall(r"# remark \d+;", document.text) == re.findall(r"# remark \d+;", text), text
        lines = difflib.ndiff(text.splitlines(), document.text.splitlines())
        kept = document.text.splitlines()
        changed = [line[2:] for line in lines if line.startswith("- ") and line[2:] not in kept]
        # Brackets and aliases, and a list's last item if the file ends in a text with no line break.
        may_change = r"[\[{*]" if text.endswith("\n") else r"[\[{*|>]|^ *- "
        assert [line for line in changed if not re.search(may_change, line)] == [], text


@pytest.mark.parametrize(
    ("before", "path", "after"),
    [
        ("m:\n  notes:\nspec: 1\n", "m notes k", "m:\n  notes:\n    k: v\nspec: 1\n"),
        ("m:\n  notes:\nspec: 1\n", "m k", "m:\n  notes:\n  k: v\nspec: 1\n"),
        ("c:\n- env:\n  - value:\n- b: 1\n", "c 0 k", "c:\n- env:\n  - value:\n  k: v\n- b: 1\n"),
        ("q:\n  tags:", "q k", "q:\n  tags:\n  k: v"),
        ("a: 1\nrun: |\n  x", "k", "a: 1\nk: v\nrun: |\n  x"),
        ("run: |+\n  x\n\n# end\n", "k", "run: |+\n  x\n\nk: v\n# end\n"),
        ("a:\t\n  b: 1\t\n", "a k", "a:\t\n  b: 1\t\n  k: v\n"),
        ("? long\n: - 1\n", "k", "? long\n: - 1\nk: v\n"),
    ],
)
def test_the_exact_text_of_an_addition(before, path, after):
    document = Document(before, "f")
    document.set(tuple(int(step) if step.isdigit() else step for step in path.split()), "v")
    assert document.text == after


def test_a_pod_with_all_such_endings_is_pinned():
    text = (
        "apiVersion: v1\t\nkind: Pod\nmetadata:\n  name: a\n  annotations:\nspec:\n  containers:\n"
        "  - name: a\n    image: a\n    env:\n    - name: A\n      value:\n"
        "  - name: b\n    image: b\n    args:\n    - |\n      run"
    )
    result = pinned(text, gpu_model="T4", containers=["a", "b"])
    first, second = read(result["text"])["spec"]["containers"]
    assert (first["env"], second["args"]) == ([{"name": "A", "value": None}], ["run"])
    assert first["resources"] == second["resources"] == {"limits": {GPU: 1}}


@pytest.mark.parametrize("start", ["", "---\n", "# top\n---\n"])
def test_a_document_marker_changes_no_value(start):
    text = f"{start}mode: 0644\nflag: yes\nname: n\n"
    assert Document(text, "f").data == yaml.safe_load(text) == {"mode": 0o644, "flag": True, "name": "n"}
    assert Document(text, "f", kubernetes=True).data == {"mode": 0o644, "flag": True, "name": False}


def test_the_text_without_tabs_is_the_same_to_the_reader_that_pcluster_uses():
    text = "a: 1\t\nb:\t# why\t\n\t\n  c: |\t\n    x\t\n  d: 'x\t'\t"
    document = Document(text, "f")
    assert yaml.safe_load(document.text_without_tabs) == document.data == {"a": 1, "b": {"c": "x\t\n", "d": "x\t"}}


def test_a_refusal_names_the_line_of_the_change_that_cannot_be_made():
    text = "a: 1\nb: 1\nc: &name x\n*name : 1\nd: 1\n"
    document = Document(text, "f")
    with pytest.raises(Refusal, match="f, line 3: this cannot be edited"):
        document.edit({(key,): 2 for key in "abcd"})
    assert document.text == text
