from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.filter.awx_workflow_changes import awx_workflow_changes

NAMES = {"audit": "Audit", "run": "Run"}
WANTED = [
    {"id": "audit", "template": "audit", "success": ["approval"]},
    {"id": "approval", "approval": "Go", "success": ["run"]},
    {"id": "run", "template": "run", "answers": {"a": 1}, "failure": ["after"]},
    {"id": "after", "template": "audit"},
]
NUMBERS = {node["id"]: number for number, node in enumerate(WANTED)}
PARENTS = {"approval": "audit", "run": "approval", "after": "run"}
DAMAGES = [
    {"summary_fields": {}},
    {"summary_fields": {"unified_job_template": {"name": "Other", "unified_job_type": "job"}}},
    {"summary_fields": {"unified_job_template": {"name": "Audit", "unified_job_type": "workflow_job"}}},
    {"extra_data": {"a": 2}},
    {"always_nodes": [0]},
]


def stored(node):
    job_type = "workflow_approval" if "approval" in node else "job"
    template = {"name": NAMES.get(node.get("template"), "An older name"), "unified_job_type": job_type}
    return {
        "id": NUMBERS[node["id"]],
        "identifier": node["id"],
        "summary_fields": {"unified_job_template": template},
        "extra_data": node.get("answers", {}),
        **{
            f"{link}_nodes": [NUMBERS[each] for each in node.get(link, ())] for link in ("success", "failure", "always")
        },
    }


@given(st.dictionaries(st.sampled_from(list(NUMBERS)), st.sampled_from(DAMAGES)), st.sampled_from([[], ["own"]]))
def test_just_the_nodes_that_differ_are_made_again_and_their_parents_are_linked_again(damages, surplus):
    nodes = [stored(node) | damages.get(node["id"], {}) for node in WANTED]
    nodes += [stored(WANTED[-1]) | {"id": 9, "identifier": name} for name in surplus]
    changes = {key: set(found) for key, found in awx_workflow_changes(nodes, WANTED, NAMES).items()}
    assert changes == {
        "delete": {*damages, *surplus},
        "create": set(damages),
        "complete": {*damages, *(PARENTS[name] for name in damages if name in PARENTS)},
    }
