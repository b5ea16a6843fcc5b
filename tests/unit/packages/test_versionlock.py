import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.dnf import versionlock

NAMES = ["nvidia-driver", "nvidia-driver-cuda", "libnvidia-nscq-550", "kernel6.12"]


@pytest.mark.parametrize(
    ("line", "locked"),
    [
        ("nvidia-driver-3:580.95.05-1.el9.*", ["nvidia-driver"]),
        ("3:nvidia-driver-580.95.05-1.el9.*", ["nvidia-driver"]),
        ("  nvidia-driver-580.*\r", ["nvidia-driver"]),
        ("libnvidia-nscq-550-0:550.107.02-1.*", ["libnvidia-nscq-550"]),
        ("libnvidia-nscq-550-550.107.02-1.*", ["libnvidia-nscq-550"]),
        ("kernel6.12-1:6.12.40-63.amzn2023.*", ["kernel6.12"]),
        ("nvidia-*-3:580.*", NAMES[:2]),
        ("# nvidia-driver-3:580.95.05-1.el9.*", []),
        ("!nvidia-driver-3:595.71.05-1.el9.*", []),
    ],
)
def test_other_peoples_locks(line, locked):
    assert sorted(versionlock.locked_by_others(f"{line}\n", NAMES)) == locked


blocks = st.lists(st.tuples(st.sampled_from(NAMES), st.sampled_from(["3:580.65.06-1", "1.0-1"]))).map(versionlock.lines)


@given(st.lists(st.tuples(st.sampled_from(["nvidia-driver", "nvidia", "cuda"]), blocks)), st.booleans())
def test_each_block_is_its_last_text_and_none_is_someone_elses(writes, crlf):
    text = "# theirs\nkernel6.12-1:6.12.40-63.*"
    for label, block in writes:
        text = versionlock.with_block(text, label, block)
    text = text.replace("\n", "\r\n") if crlf else text
    assert {label: versionlock.block_of(text, label) for label, _ in writes} == dict(writes)
    assert versionlock.locked_by_others(text, NAMES) == {"kernel6.12"}


others = st.lists(
    st.sampled_from(["# note\n", "\n", "bash-0:5.1-1.*\r\n", versionlock.with_block("", "nvidia", "a\n")])
)


@given(others.map("".join), others.map("".join), blocks.filter(bool), blocks)
def test_a_block_changes_in_its_place_and_other_lines_stay_as_they_are(before, after, former, block):
    def marked(lines):
        return lines and f"# BEGIN gpufleet.cluster nvidia-driver\n{lines}# END gpufleet.cluster nvidia-driver\n"

    wanted = before + marked(block) + after
    assert versionlock.with_block(before + marked(former) + after, "nvidia-driver", block) == wanted
    # A second copy, as from a merge of two lists.
    assert versionlock.with_block(before + marked(former) + after + marked(former), "nvidia-driver", block) == wanted
    assert versionlock.with_block(before + after, "nvidia-driver", block) == before + after + marked(block)


def test_a_last_line_is_ended_only_if_a_block_follows_it():
    assert versionlock.with_block("bash-0:5.1-1.*", "cuda", "") == "bash-0:5.1-1.*"
    assert versionlock.with_block("bash-0:5.1-1.*", "cuda", "a\n").startswith("bash-0:5.1-1.*\n# BEGIN")
