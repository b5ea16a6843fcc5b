import contextlib
import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._ecs import agent, bolt
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.host import Host
from lab.node import ecs_agent
from lab.settings import CHECKOUT

ARN = "arn:aws:ecs:us-east-1:111122223333:container-instance/inference/0123456789abcdef"
FILES = {
    name: gzip.decompress((CHECKOUT / f"tests/fixtures/ecs-agent/{name}.db.gz").read_bytes())
    for name in ("unregistered", "registered", "grown")
}
FILES["the lab's"] = ecs_agent.state_file({"cluster-name": "inference", "container-instance-arn": ARN})


@pytest.fixture
def saved(tmp_path):
    def read(data):
        Host(tmp_path).replace(agent.STATE, data)
        return agent.saved_registration(Host(tmp_path))

    return read


@pytest.mark.parametrize("name", ["registered", "grown", "the lab's"])
def test_the_registration_is_read(saved, name):
    assert saved(FILES[name]) == ("inference", ARN)


def test_a_forgotten_registration_is_set_aside(saved, tmp_path):
    saved(FILES["registered"])
    agent.forget_registration(Host(tmp_path))
    assert agent.saved_registration(Host(tmp_path)) == (None, None)
    assert (tmp_path / "var/lib/ecs/data/agent.db.former").read_bytes() == FILES["registered"]


def test_a_tasks_label_is_no_registration(saved):
    assert b'com.example.cluster-name":"theirs"' in FILES["unregistered"]
    assert saved(FILES["unregistered"]) == (None, None)


def test_a_transaction_that_was_cut_short_does_not_count(saved):
    """The ARN was saved last."""
    found = set()
    for meta_page in (0, 4096):
        data = bytearray(FILES["registered"])
        data[meta_page + 72] ^= 1
        found.add(saved(data))
    assert found == {("inference", ARN), ("inference", None)}


@pytest.mark.parametrize("data", [b"", b'cluster-name"a"', FILES["registered"][:8192]], ids=["empty", "text", "cut"])
def test_a_damaged_file_holds_no_registration(saved, data):
    assert saved(data) == (None, None)


@given(st.integers(0, 7), st.integers(8, 120), st.binary(min_size=1, max_size=8))
def test_damage_raises_only_value_error(page, offset, junk):
    data = bytearray(FILES["registered"])
    data[page * 4096 + offset : page * 4096 + offset + len(junk)] = junk
    with contextlib.suppress(ValueError):
        assert all(isinstance(value, bytes) for value in bolt.bucket(bytes(data), b"metadata").values())
