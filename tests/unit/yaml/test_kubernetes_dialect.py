import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._yaml import stream, tree
from ansible_collections.gpufleet.cluster.plugins.module_utils._yaml.document import Document

BODIES = ["a: 1\n", "a: |\n  ---\n  x\n", "# only a comment\n", "", "---a: 1\n"]


@settings(max_examples=60)
@given(st.lists(st.tuples(st.sampled_from(["---\n", "--- # why\n"]), st.sampled_from(BODIES), st.booleans())))
def test_pieces_join_to_the_text_and_hold_its_documents(documents):
    text = "".join(start + body + "...\n" * ended for start, body, ended in documents)
    pieces = list(stream.pieces(text))
    assert "".join(piece.text for piece in pieces) == text
    assert [yaml.safe_load(each.text) for each in pieces if not each.empty] == [*filter(None, yaml.safe_load_all(text))]
    assert all("".join(text.splitlines(True)[each.first_line - 1 :]).startswith(each.text) for each in pieces)


def test_values_are_read_as_kubectl_reads_them():
    data = Document("a: [2027-01-31, =, 22:22, 0644, 1.5, yes]", "f", kubernetes=True).data
    assert data == {"a": ["2027-01-31", "=", "22:22", 0o644, 1.5, True]}
    assert Document("a: 22:22", "f").data == {"a": 1342}


MERGED = """\
a: &a
  x: {p: 1}
  w: 1
b: &b {z: 1}
c:
  <<: [*a, *b]  # both
  w: 2
d: {<<: *a, v: 1}
e:
  - <<: *b
    z: 2
    k: 1
"""


@pytest.mark.parametrize("path", ["a x p", "a new", "b z", "c x p", "c x new", "c w", "c z", "d x p", "d w", "e 0 z"])
def test_an_edit_through_or_under_a_merge_key_changes_one_value(path):
    *above, key = path = tuple(int(step) if step.isdigit() else step for step in path.split())
    expected = holder = json.loads(json.dumps(yaml.safe_load(MERGED)))
    for step in above:
        holder = holder[step]
    holder[key] = 9
    document = Document(MERGED, "f", kubernetes=True)
    document.set(path, 9)
    assert yaml.safe_load(document.text) == expected
    assert "# both" in document.text
    if len(holder) > 1:
        del holder[key]
        document = Document(MERGED, "f", kubernetes=True)
        document.remove(path)
        assert yaml.safe_load(document.text) == expected


def test_many_edits_share_one_reading(monkeypatch):
    document, readings, parse = Document("- a: 1\n" * 30, "f"), [], tree.parse
    monkeypatch.setattr(tree, "parse", lambda *given: readings.append(1) or parse(*given))
    document.edit({(at, "m", key): at for at in range(30) for key in "pq"})
    assert document.text == "".join(f"- a: 1\n  m:\n    p: {at}\n    q: {at}\n" for at in range(30))
    assert len(readings) == 1
