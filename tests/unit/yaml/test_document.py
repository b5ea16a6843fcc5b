import copy
import json
import time

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import Refusal
from ansible_collections.gpufleet.cluster.plugins.module_utils._yaml.document import Document

keys = st.sampled_from(["a", "b", "c", "d e", "no"])
words = st.sampled_from(
    ["x", "yes", "1:00:00", "0755", "a: b", "# c", "", "-", "é\n#z", "*a", "{{ x }}", "p5.48xlarge"]
)
scalars = st.none() | st.booleans() | st.integers(0, 99) | words
values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3), max_leaves=8
)


def paths(value, path=()):
    for step in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield (*path, step)
        yield from paths(value[step], (*path, step))


def at(value, path):
    return at(value[path[0]], path[1:]) if path else value


@given(st.dictionaries(keys, values, min_size=1), values, st.data())
def test_an_edit_changes_one_value_and_no_comment(tree, new, data):
    shared = data.draw(st.sampled_from(list(tree.values())))
    style = {
        "indent": data.draw(st.sampled_from([2, 4])),
        "default_flow_style": data.draw(st.sampled_from([False, None, True])),
    }
    text = "# top\n" + yaml.safe_dump({"keep": 1, "z": tree, "zz": shared}, **style) + "# bottom\n"
    newline = data.draw(st.sampled_from(["\n", "\r\n"]))
    document = Document(text.replace("\n", newline), "f")
    expected = json.loads(json.dumps(document.data))
    path = data.draw(st.sampled_from([path for path in paths(expected) if path != ("keep",)]))
    target, action = at(expected, path), data.draw(st.sampled_from(["set", "add", "remove"]))
    if action == "remove":
        document.remove(path)
        while len(at(expected, path[:-1])) == 1:
            path = path[:-1]
        del at(expected, path[:-1])[path[-1]]
    elif action == "add" and isinstance(target, list):
        document.append(path, new)
        target.append(copy.deepcopy(new))
    elif action == "add" and isinstance(target, dict):
        document.set((*path, "new", "er"), [new])
        target["new"] = {"er": [new]}
    else:
        document.set(path, new)
        at(expected, path[:-1])[path[-1]] = new
    assert yaml.safe_load(document.text) == expected
    assert document.text.startswith(f"# top{newline}")
    assert document.text.endswith(f"{newline}# bottom{newline}")
    assert document.text.count("\n") == document.text.count(newline)


@pytest.mark.parametrize(
    ("before", "edit", "after"),
    [
        ("a:   'x'  # why\n", lambda d: d.set(("a",), "y"), "a:   'y'  # why\n"),
        ("a:  # why\nb: 1", lambda d: d.set(("a", "c"), 2), "a:  # why\n  c: 2\nb: 1"),
        (
            "a:\n    b: 1 # one\n# end\n",
            lambda d: d.set(("a", "c", "d"), 2),
            "a:\n    b: 1 # one\n    c:\n        d: 2\n# end\n",
        ),
        (
            "a:\n-   b: 1\nc: 1",
            lambda d: d.append(("a",), {"b": 2, "c": [3]}),
            "a:\n-   b: 1\n-   b: 2\n    c:\n    -   3\nc: 1",
        ),
        ("a:\n  # note\n  b: 1\nc: 2\n", lambda d: d.remove(("a", "b")), "  # note\nc: 2\n"),
        ("- a: 1\n  b: 2\n", lambda d: d.remove((0, "a")), "- b: 2\n"),
        ("a: |\n  # text\nb: 1\n", lambda d: d.set(("c",), 2, after="a"), "a: |\n  # text\nc: 2\nb: 1\n"),
        ('{"a": {"b": 1}}', lambda d: d.set(("a", "c"), "x"), '{"a": {"b": 1, "c": "x"}}'),
        ("a: &n\n  b: 1\nc: *n # same\n", lambda d: d.set(("c", "b"), 2), "a: &n\n  b: 1\nc: # same\n  b: 2\n"),
        ("a: &n\n  b: 1\nc: *n\n", lambda d: d.set(("a", "b"), 2), "a: &n\n  b: 2\nc:\n  b: 1\n"),
        ("a: &n 1\nc: *n\n", lambda d: d.set(("a",), 2), "a: 2\nc: 1\n"),
    ],
)
def test_the_exact_text(before, edit, after):
    document = Document(before, "f")
    edit(document)
    assert document.text == after


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 35))


@pytest.mark.parametrize(
    ("text", "saying"),
    [
        ("a: 1\nb: 2\na: 3\n", "f, line 3, .*duplicate key"),
        ("a: &x {b: 1}\nc:\n  <<: *x\n", "line 3: merge keys"),
        ("a:\n\tb: 1\n", "line 2, is not valid YAML.* Indent with spaces, not tabs"),
        ("a:\N{NO-BREAK SPACE}1\nb: 2\n", "Line 1 has a no-break space"),
        ("a: 1\nstray words\nb: 2\n", "line 2, is not valid YAML"),
        ("a: 1\n---\nb: 2\n", "line 3: a second YAML document"),
        ("a: &x [*x]\n", r"line 1: \*x names no value"),
        ("a: !Ref b\n", "line 1, is not valid YAML"),
        ("a: \0\n", "not valid YAML"),
        ("# nothing\n", "f is empty"),
        (BOMB, "more than the limit of 100000 values"),
        ("[" * 100_000, "deeper than the limit of 40"),
        ("a: b\n" * 300_000, "larger than the limit of 1 MiB"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_input_is_refused_quickly(text, saying):
    started = time.process_time()
    with pytest.raises(Refusal, match=saying):
        Document(text, "f")
    assert time.process_time() - started < 3
