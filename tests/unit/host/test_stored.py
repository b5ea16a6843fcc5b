"""Our own JSON files, after someone has edited them."""

import json

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._health_agent import config, state
from ansible_collections.gpufleet.cluster.plugins.module_utils._host import record, stored
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import Refusal
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.host import Host
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.client import partitions

FORMAT_1 = {
    record.load: {"held_node": "g1", "reason_to_restore": None, "stale_services": ["munge"]},
    partitions.closed: {"former_states": {"gpu": "UP"}},
    config.installed: {"action": "report", "checks": {"timeout": 9}, "aws_environment": {}},
    state.load: {
        "repaired_at": 0,
        "handled_at": 1.5,
        "drained_for": "Xid 79",
        "tasks": ["a"],
        "awaits_resume": True,
    },
}


PATHS = {
    record.load: "var/lib/gpufleet/maintenance.json",
    partitions.closed: "var/lib/gpufleet/closed-partitions.json",
    config.installed: str(config.PATH).lstrip("/"),
    state.load: str(state.PATH).lstrip("/"),
}


@pytest.fixture
def path(tmp_path, load):
    (tmp_path / PATHS[load]).parent.mkdir(parents=True)
    return tmp_path / PATHS[load]


@pytest.mark.parametrize(
    ("load", "expected"),
    [
        (record.load, record.Record("g1", None, ("munge",))),
        (partitions.closed, {"gpu": "UP"}),
        (config.installed, config.Config("report", {"timeout": 9})),
        (state.load, state.State(0, 1.5, "Xid 79", ("a",), True)),
    ],
)
def test_format_1_opens_with_a_byte_order_mark_and_a_further_key(tmp_path, path, load, expected):
    path.write_text(json.dumps({"format": 1, "remark": "", **FORMAT_1[load]}), encoding="utf-8-sig")
    assert load(Host(tmp_path)) == expected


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
def test_damage_is_named(tmp_path, path, load, text, cause):
    path.write_text(text)
    with pytest.raises(stored.Damaged, match=cause):
        load(Host(tmp_path))


@pytest.mark.parametrize("load", FORMAT_1)
def test_a_later_format_is_no_damage(tmp_path, path, load):
    path.write_text('{"format": 2}')
    with pytest.raises(Refusal, match="format 2, from a newer") as refused:
        load(Host(tmp_path))
    assert not isinstance(refused.value, stored.Damaged)


@pytest.mark.parametrize(
    ("load", "edit", "cause"),
    [
        (record.load, {"stale_services": "munge"}, 'stale_services cannot be "munge"'),
        (state.load, {"awaits_resume": "false"}, 'awaits_resume cannot be "false"'),
        (partitions.closed, {"former_states": {"gpu": None}}, "the state of gpu is none of UP"),
        (
            config.installed,
            {"checks": {"timeout": "9"}},
            r"timeout must be from 1 to 3600, not '9'\. The role",
        ),
        (config.installed, {"checks": {"severities": ["xid_79"]}}, "severities must"),
    ],
)
def test_a_value_that_would_be_misread_is_named(tmp_path, path, load, edit, cause):
    path.write_text(json.dumps({"format": 1, **FORMAT_1[load], **edit}))
    with pytest.raises(stored.Damaged, match=cause):
        load(Host(tmp_path))
