"""What the tests on kube-apiserver do not reach. The answers have the shape of kubernetes.core's."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._eci import apply_plan, objects
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import Refusal
from tests.support.eci import A10, T4, metadata, plain, step, workflow

NEW = {"changed": True, "result": {"metadata": {}}}
CHANGED = {"changed": True, "result": {"metadata": {"resourceVersion": "1"}}}


def refused(reason, message):
    body = json.dumps({"kind": "Status", "message": message, "reason": reason}, separators=(",", ":")).encode()
    return {"changed": False, "result": {}, "error": {"reason": reason, "msg": f"Failed to apply object: {body}"}}


IMMUTABLE = refused("Unprocessable Entity", "field is immutable")


def other(kind, name="app", version="v1", **fields):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **fields}


def ready(*definitions, resubmit=False):
    return objects.prepared(definitions, "ml", resubmit)


def live(definition, applied=True, **fields):
    (found,) = ready(definition)
    record = {apply_plan.LAST_APPLIED: json.dumps(found)} if applied else {}
    annotations = {**found["metadata"].get("annotations", {}), **record, "k8s.aliyun.com/eci-instance-spec": T4}
    return {**found, "metadata": {**found["metadata"], "annotations": annotations, **fields}}


def actions(definitions, answers, existing=(), allow_replace=True):
    plan = apply_plan.DryRun(ready(*definitions), answers, existing).plan(allow_replace)
    return [each["action"] for each in plan.actions]


POD = plain("Pod", meta=metadata(T4, "tesla=550"))
FILLED = workflow(step(inputs={}, outputs={}), arguments={})


@pytest.mark.parametrize(
    ("wanted", "existing", "action"),
    [
        (POD, live(POD), "keep"),
        (plain("Pod", meta=metadata(A10, "tesla=550")), live(POD), "replace"),
        (plain("Pod", meta=metadata(T4)), live(POD), "replace"),
        (plain("Pod", meta=metadata(T4)), live(POD, applied=False), "replace"),
        (POD, live(POD, applied=False), "update"),
        (POD, live(POD, deletionTimestamp="now"), "recreate"),
        (workflow(), live(FILLED, applied=False), "update"),
        (workflow(step(), step("more")), live(FILLED, applied=False), "replace"),
        (workflow(suspend=True), live(workflow()), "update"),
    ],
)
def test_a_change_that_the_server_takes_and_nothing_acts_on(wanted, existing, action):
    assert actions([wanted], [CHANGED, NEW], [existing]) == [action]


def test_only_a_workload_is_ever_replaced():
    assert actions([plain()], [IMMUTABLE, refused("Forbidden", "exceeded quota: gpus")]) == ["replace"]
    with pytest.raises(Refusal, match="refuses PersistentVolumeClaim/app: field is immutable\nNothing was applied"):
        actions([other("PersistentVolumeClaim")], [IMMUTABLE])


def test_what_waits_for_another_object_of_the_run_is_no_error():
    missing = refused("Forbidden", 'serviceaccount "robot" not found')
    assert actions([POD, other("ServiceAccount", "robot")], [NEW, missing, missing]) == ["create", "create"]
    with pytest.raises(Refusal, match='refuses Pod/app: serviceaccount "robot" not found'):
        actions([POD, other("ServiceAccount", "human")], [NEW, missing, missing])
    kind = other("CustomResourceDefinition", spec={"group": "example.com", "names": {"kind": "Model"}})
    unknown = {"changed": False, "error": {"msg": "Failed to find exact match for example.com/v1.Model"}}
    assert actions([other("Model", version="example.com/v1"), kind], [NEW, unknown]) == ["create", "create"]


def test_a_missing_namespace_is_not_excused_by_an_object_of_its_name():
    missing = refused("Not Found", 'namespaces "ml" not found')
    with pytest.raises(Refusal, match='refuses Service/ml: namespaces "ml" not found'):
        actions([other("Service", "ml"), other("ConfigMap", "ml")], [missing, missing])


def test_a_generated_name_follows_the_content():
    one, two = ({**workflow(step(name)), "metadata": {"generateName": "n" * 70}} for name in "ab")
    names = [ready(each)[0]["metadata"]["name"] for each in (one, one, two)]
    assert names[0] == names[1] != names[2]
    assert len(names[0]) == 63
    assert ready(one, resubmit=True) != ready(one, resubmit=True)


@pytest.mark.parametrize(
    ("definitions", "saying"),
    [
        ([{"apiVersion": "v1", "kind": "Kustomization"}], "A Kustomization in the manifests has no metadata.name"),
        ([other("ConfigMap", 2027)], "must be text"),
        ([plain(), plain(meta=metadata(T4))], "two different Deployment/app in ml"),
    ],
)
def test_refusals(definitions, saying):
    with pytest.raises(Refusal, match=saying):
        ready(*definitions)


def test_an_object_keeps_its_own_namespace_with_a_warning():
    found = ready({**plain(), "metadata": {"name": "app", "namespace": "web"}}, plain())
    assert objects.elsewhere(found, "ml") == ["Deployment/app names the namespace web, and goes there, not to ml."]


@settings(max_examples=20)
@given(st.permutations([other("Namespace"), workflow(kind="WorkflowTemplate"), workflow()]))
def test_what_is_needed_comes_first(definitions):
    assert [each["kind"] for each in ready(*definitions)] == ["Namespace", "WorkflowTemplate", "Workflow"]
