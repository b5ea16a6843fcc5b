"""The fake refuses what AWX refuses. Otherwise the tests of configure_awx would verify nothing."""

import pytest
import yaml

from lab.settings import CHECKOUT
from tests.support.awx_api import Refused, Store
from tests.support.awx_schema import APPROVALS, LINKS, NODES
from tests.support.on_awx import SYNCED_REQUIREMENTS


@pytest.fixture
def store():
    return Store()


@pytest.fixture
def nodes(store):
    workflow = store.add("workflow_job_templates", name="w")["id"]
    return [store.add(NODES, workflow_job_template=workflow, identifier=name)["id"] for name in "ab"]


def call(store, method, path, query=(), **body):
    try:
        return store.answer(method, f"/api/v2/{path}/", dict(query), body)
    except Refused as refused:
        return refused.status, str(refused)


def test_an_approval_template_has_no_links_and_no_list(store, nodes):
    approval = call(store, "POST", f"{NODES}/{nodes[0]}/create_approval_template", name="go")[1]["id"]
    assert call(store, "GET", f"{APPROVALS}/{approval}")[0] == 200
    assert [call(store, "GET", f"{APPROVALS}/{approval}/{link}")[0] for link in LINKS] == [404] * 3
    assert call(store, "GET", APPROVALS)[0] == 404


def test_other_routes_methods_and_fields(store, nodes):
    assert call(store, "GET", "things")[0] == call(store, "GET", f"projects/{nodes[0]}")[0] == 404
    assert call(store, "POST", "unified_job_templates", name="x")[0] == 405
    shown = call(store, "PATCH", f"{NODES}/{nodes[0]}", name="x", success_nodes=nodes[1:])[1]
    assert ("name" in shown, shown["success_nodes"]) == (False, [])
    with pytest.raises(AssertionError, match="no field name"):
        call(store, "GET", NODES, {"name": "a"})


def test_a_cycle_and_a_second_kind_of_link_are_refused(store, nodes):
    first, second = nodes
    assert call(store, "POST", f"{NODES}/{first}/success_nodes", id=second)[0] == 204
    with pytest.raises(AssertionError, match="Relationship not allowed"):
        call(store, "POST", f"{NODES}/{first}/always_nodes", id=second)
    with pytest.raises(AssertionError, match="Cycle detected"):
        call(store, "POST", f"{NODES}/{second}/failure_nodes", id=first)


def test_a_project_has_playbooks_only_after_a_good_sync(store):
    store.failing_syncs = 1
    project = call(store, "POST", "projects", name="p", scm_type="git")[1]["id"]
    assert [call(store, "GET", f"projects/{project}")[1]["status"] for _ in range(2)] == ["pending", "failed"]
    with pytest.raises(AssertionError, match="Playbook not found"):
        call(store, "POST", "job_templates", name="t", project=project, inventory=2, playbook="playbooks/site.yml")


def test_a_sync_installs_only_the_project_itself():
    found = [yaml.safe_load(path.read_text()) for name in SYNCED_REQUIREMENTS if (path := CHECKOUT / name).exists()]
    assert found == [{"collections": [{"name": ".", "type": "dir"}]}]
    assert yaml.safe_load((CHECKOUT / "galaxy.yml").read_text())["dependencies"] == {}
