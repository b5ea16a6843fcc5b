"""Our own JSON files, after someone has edited them."""

import json
from functools import partial

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._health_agent import config, state
from ansible_collections.gpufleet.cluster.plugins.module_utils._host import record, stored
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import Refusal
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.host import Host
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.client import partitions

FORMAT_1 = {
    partial(record.load, Host()): {"held_node": "g1", "reason_to_restore": None, "stale_services": ["munge"]},
    partial(partitions.closed, Host()): {"former_states": {"gpu": "UP"}},
    partial(config.installed, Host()): {"action": "report", "checks": {"timeout": 9}, "aws_environment": {}},
    partial(state.load, Host()): {
        "repaired_at": 0,
        "handled_at": 1.5,
        "drained_for": "Xid 79",
        "tasks": ["a"],
        "awaits_resume": True,
    },
}


@pytest.fixture
def path(tmp_path, monkeypatch):
    for module, name in ((record, "PATH"), (partitions, "CLOSED"), (config, "PATH"), (state, "PATH")):
        monkeypatch.setattr(module, name, tmp_path / "file.json")
    return tmp_path / "file.json"


@pytest.mark.parametrize(
    ("load", "expected"),
    [
        (partial(record.load, Host()), record.Record("g1", None, ("munge",))),
        (partial(partitions.closed, Host()), {"gpu": "UP"}),
        (partial(config.installed, Host()), config.Config("report", {"timeout": 9})),
        (partial(state.load, Host()), state.State(0, 1.5, "Xid 79", ("a",), True)),
    ],
)
def test_format_1_opens_with_a_byte_order_mark_and_a_further_key(path, load, expected):
    path.write_text(json.dumps({"format": 1, "remark": "", **FORMAT_1[load]}), encoding="utf-8-sig")
    assert load() == expected


@pytest.mark.parametrize("load", FORMAT_1)
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{\n,}", "not JSON .*line 2"),
        ("[]", "format is not"),
        ('{"format": "1"}', "format is not"),
        ('{"format": 1}', "lacks"),
    ],
)
def test_damage_is_named(path, load, text, cause):
    path.write_text(text)
    with pytest.raises(stored.Damaged, match=cause):
        load()


@pytest.mark.parametrize("load", FORMAT_1)
def test_a_later_format_is_no_damage(path, load):
    path.write_text('{"format": 2}')
    with pytest.raises(Refusal, match="format 2, from a newer") as refused:
        load()
    assert not isinstance(refused.value, stored.Damaged)


@pytest.mark.parametrize(
    ("load", "edit", "cause"),
    [
        (partial(record.load, Host()), {"stale_services": "munge"}, 'stale_services cannot be "munge"'),
        (partial(state.load, Host()), {"awaits_resume": "false"}, 'awaits_resume cannot be "false"'),
        (partial(partitions.closed, Host()), {"former_states": {"gpu": None}}, "the state of gpu is none of UP"),
        (
            partial(config.installed, Host()),
            {"checks": {"timeout": "9"}},
            r"timeout must be from 1 to 3600, not '9'\. The role",
        ),
        (partial(config.installed, Host()), {"checks": {"severities": ["xid_79"]}}, "severities must"),
    ],
)
def test_a_value_that_would_be_misread_is_named(path, load, edit, cause):
    path.write_text(json.dumps({"format": 1, **FORMAT_1[load], **edit}))
    with pytest.raises(stored.Damaged, match=cause):
        load()
