import difflib
import re

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import Refusal
from tests.support.configs import QUEUES, edited, fixture, on_block, queues
from tests.support.on_cloud import run_module
from tests.support.samples import samples


def changes(before, after):
    lines = difflib.unified_diff(before.splitlines(), after.splitlines(), n=0, lineterm="")
    return [line[0] + line[1:].strip() for line in lines if not line.startswith(("@@", "---", "+++"))]


def test_off_a_block_no_node_stays_always_on():
    after = edited(fixture(), {"queue": "reserved", "capacity_type": "on-demand"}).text
    assert changes(fixture(), after) == [
        *("-CapacityType: CAPACITY_BLOCK", "-CapacityReservationTarget:", "-CapacityReservationId: cr-01"),
        *("+CapacityType: ONDEMAND", "-MinCount: 2", "+MinCount: 0"),
        *("+Networking:", "+PlacementGroup:", "+Enabled: false"),
    ]


def test_from_block_to_block_is_one_line():
    after = edited(fixture(), on_block("reserved")).text
    assert changes(fixture(), after) == ["-CapacityReservationId: cr-01", "+CapacityReservationId: cr-02"]


def test_what_a_block_does_not_take_goes():
    after = edited(fixture(), on_block("flexible", subnet_id="subnet-a"), on_block("grouped", "cr-03")).text
    assert queues(after)["flexible"] == yaml.safe_load("""
        Name: flexible
        CapacityType: CAPACITY_BLOCK
        Networking: {SubnetIds: [subnet-a]}
        ComputeResources:
          - {Name: any, InstanceType: p5.48xlarge, MinCount: 2, MaxCount: 2,
             CapacityReservationTarget: {CapacityReservationId: cr-02}}""")
    assert queues(after)["grouped"]["Networking"]["PlacementGroup"] == {"Enabled": False}


def test_a_new_queue_is_made_after_its_model_but_is_not_the_default():
    new = queues(edited(fixture(), on_block("new", custom_ami="ami-2", default_time="8:00:00")).text)["new"]
    assert (new["Networking"], new["Image"]) == ({"SubnetIds": ["subnet-a"]}, {"CustomAmi": "ami-2"})
    assert new["CustomSlurmSettings"] == {"DefaultTime": "08:00:00"}


def test_defaults_are_not_spelt_out():
    edit = {"queue": "plain", "capacity_type": "ondemand", "min_count": 0, "efa": False, "gpu_health_checks": False}
    assert edited(fixture(), edit).text == fixture()


edits = st.fixed_dictionaries(
    {
        "queue": st.sampled_from([*QUEUES, "new"]),
        "instance_type": st.just("p5.48xlarge"),
        "count": st.integers(1, 3),
        "subnet_id": st.just("subnet-b"),
    },
    optional={
        "compute_resource": st.sampled_from(["gpu", "other"]),
        "efa": st.booleans(),
        "gpu_health_checks": st.booleans(),
        "custom_ami": st.sampled_from(["ami-2", "x: y # z"]),
        "capacity": st.sampled_from(
            [("capacity_block", "cr-02"), ("ondemand", "cr-03"), ("ondemand", None), ("SPOT", None)]
        ),
    },
)


@settings(max_examples=40)
@given(edits)
def test_an_edit_stays_in_its_queue_keeps_comments_and_is_done_once(edit):
    edit["capacity_type"], edit["reservation_id"] = edit.pop("capacity", (None, None))
    try:
        after = edited(fixture(), edit).text
    except Refusal as refusal:
        assert re.match(r"cluster.yaml, line \d+: ", str(refusal))  # noqa: PT017
        return
    assert {**queues(after), edit["queue"]: None} == {**queues(fixture()), edit["queue"]: None}
    assert [comment for comment in re.findall("#.*", fixture()) if comment not in after] == []
    assert edited(after, edit).text == after


TWO = edited(fixture(), {"queue": "plain", "compute_resource": "cpu", "instance_type": "c5.large", "count": 1}).text


@pytest.mark.parametrize(
    ("text", "edit", "saying"),
    [
        (fixture(), {"queue": "plain", "reservation_id": "cr-02"}, "give capacity_type"),
        (fixture(), {"queue": "plain", "capacity_type": "block"}, "must be capacity_block"),
        (fixture(), {"queue": "plain", "capacity_type": "capacity_block"}, "line 20: .*needs reservation_id"),
        (fixture(), on_block("plain", "cr-02\nx: y"), "not the id"),
        (fixture(), on_block("plain", capacity_type="spot"), "cannot use a reservation"),
        (fixture(), on_block("plain", count=None), "Give count"),
        (fixture(), on_block("flexible", instance_type=None), "line 48: .*2 instance types"),
        (fixture(), on_block("flexible"), "line 43: .*Give subnet_id"),
        (fixture(), on_block("GPU_queue"), "does not take the name"),
        (fixture(), {"queue": "typo", "efa": True}, "typo is not in the config"),
        (fixture(), {"queue": "plain", "default_time": 28800}, "Put it in quotes"),
        (TWO, on_block("plain"), "line 19: plain has the compute resources gpu, cpu"),
        (TWO, on_block("plain", compute_resource="gpu"), "line 13: the capacity type is the whole queue's"),
        ("Scheduling: []\n", {"queue": "a"}, "line 1: SlurmQueues must be a list"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_refusals(text, edit, saying):
    with pytest.raises(Refusal, match=saying):
        edited(text, edit)


def test_the_module_warns_removes_and_leaves_the_file_alone_in_check_mode_or_on_a_refusal(tmp_path):
    file = tmp_path / "cluster.yaml"
    file.write_text(fixture())

    def run(**arguments):
        return run_module("pcluster_config_queue", config_file=str(file), **arguments)

    assert "outlast the prolog" in run(check=True, queue="plain", gpu_health_checks=True)["warnings"]
    assert run(**on_block("flexible"), queue_update_strategy="drain")["failed"]
    assert file.read_text() == fixture()
    assert [run(queue="plain", state="absent")["changed"] for _ in range(2)] == [True, False]
    assert queues(file.read_text()) == {name: queue for name, queue in queues(fixture()).items() if name != "plain"}


def wider(text):
    """Twice the indentation."""
    return re.sub(r"(?m)^( *)(- )?", lambda lead: lead[1] * 2 + ("-   " if lead[2] else ""), text)


SAVED = {
    "as it is": lambda text: text.encode(),
    "crlf and bom": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "wider": lambda text: wider(text).encode(),
}
REFUSED = {"recipes-isolated.yml": "line 63, is not valid YAML", "pc-awsbatch-simple.yaml": r"line \d+: .*Only Slurm"}
MAY_GO = r"CapacityType|CapacityReservation\w+|Instances|(- +)?InstanceType|M..Count|Enabled"


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("sample", samples("pcluster/*.y*ml"))
def test_real_configs_get_a_minimal_diff_or_the_line_at_fault(sample, saved, tmp_path):
    file, original = tmp_path / sample.name, SAVED[saved](sample.read_text())
    before = original.decode("utf-8-sig")

    def run(edit):
        file.write_bytes(original)
        return run_module("pcluster_config_queue", config_file=str(file), **edit)

    if sample.name in REFUSED:
        assert re.search(REFUSED[sample.name], run(on_block("new"))["msg"])
        assert file.read_bytes() == original
        return
    for name in ["new", *queues(before)]:
        result = run(on_block(name))
        if len(queues(before).get(name, {}).get("ComputeResources", ())) > 1:
            assert re.search(rf"line \d+: {name} has the compute resources", result["msg"])
            assert file.read_bytes() == original
            continue
        written = file.read_bytes()
        after = written.decode("utf-8-sig")
        assert (written[:3], after.count("\r") == after.count("\n")) == (original[:3], "crlf" in saved)
        assert {**queues(after), name: None} == {**queues(before), name: None}
        assert queues(after) == queues(edited(sample.read_text(), on_block(name)).text)
        removed = [line for line in changes(before, after) if line[0] == "-"]
        assert [line for line in removed if name == "new" or not re.match(f"-({MAY_GO}):", line)] == []
        assert re.findall("#.*", after) == re.findall("#.*", before)
