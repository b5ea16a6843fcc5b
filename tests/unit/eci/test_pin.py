import difflib

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.eci import (
    A10,
    AMD,
    ARGO_KINDS,
    DRIVER,
    FIXTURES,
    GPU,
    L20,
    LABEL,
    PLAIN_KINDS,
    T4,
    TYPES,
    V100_X4,
    VGPU,
    attempt,
    codes,
    container,
    dump,
    metadata,
    pinned,
    plain,
    step,
    workflow,
)

POD_OF = {
    "Pod": lambda whole: whole,
    "CronJob": lambda whole: whole["spec"]["jobTemplate"]["spec"]["template"],
    "CronWorkflow": lambda whole: whole["spec"]["workflowSpec"]["templates"][0],
}
PATCH = "containers:\n- name: main\n  resources:\n    limits:\n      nvidia.com/gpu: %s\n"


def pod_of(whole):
    usual = (lambda _: whole["spec"]["templates"][0]) if "Workflow" in whole["kind"] else None
    return POD_OF.get(whole["kind"], usual or (lambda _: whole["spec"]["template"]))(whole)


def by_template(result):
    return {pod["object"].split()[-1]: pod for pod in result["pods"]}


@pytest.mark.parametrize("kind", PLAIN_KINDS + ARGO_KINDS)
def test_each_kind_gets_each_pin_in_its_place(kind):
    before = workflow(kind=kind) if kind in ARGO_KINDS else plain(kind)
    result = pinned(before, instance_types=[T4, A10], cuda_version="12.2")
    pod = pod_of(yaml.safe_load(result["text"]))
    assert pod["metadata"]["annotations"] == {TYPES: f"{T4},{A10}", DRIVER: "tesla=535"}
    assert pod["metadata"]["labels"][LABEL] == "true"
    assert (pod.get("container") or pod["spec"]["containers"][0])["resources"] == {"limits": {GPU: 1}}
    assert (result["definitions"], result["findings"]) == ([yaml.safe_load(result["text"])], [])


def test_other_kinds_pass_through_and_a_list_is_opened():
    volcano = {**plain("Job"), "apiVersion": "batch.volcano.sh/v1alpha1"}
    result = pinned({"apiVersion": "v1", "kind": "List", "items": [volcano, plain()]}, gpu_model="T4")
    assert result["definitions"][0] == volcano
    assert [pod["object"] for pod in result["pods"]] == ["Deployment/app"]


def test_two_containers_share_a_gpu_and_lines_are_only_added():
    text = (FIXTURES / "serve.yaml").read_text()
    result = pinned(text, gpu_model="T4", containers=["model", "warmer"])
    assert (result["pods"][0]["gpus"], result["pods"][0]["driver"]) == ({"model": 1, "warmer": 1}, "tesla=550")
    model = pod_of(result["definitions"][0])["spec"]["containers"][0]
    assert model["resources"] == {"limits": {"cpu": "3", "memory": "8Gi", GPU: 1}}
    assert {line[0] for line in difflib.ndiff(text.splitlines(), result["text"].splitlines())} == {" ", "+"}


def test_a_gpu_step_an_amd_step_and_none_for_the_rest():
    requests = [
        {"name": "train", "gpu_model": "A10", "gpu_count": 2},
        {"name": "learn/prepare", "instance_types": [AMD]},
    ]
    result = pinned((FIXTURES / "workflow.yaml").read_text(), templates=requests, cuda_version="12.4")
    assert [list(pod.values())[1:] for pod in result["pods"]] == [
        [[AMD], None, {}],
        [["ecs.gn7i-2x.8xlarge", "ecs.gn7i-c32g1.16xlarge"], "tesla=550", {"main": 2}],
    ]
    assert result["findings"] == []


def test_the_narrowest_request_wins_and_a_bare_name_is_left_alone():
    flow = workflow(step("a"), step("b"), step("c"), {"name": "d", "resource": {"action": "get"}})
    result = pinned(
        flow,
        plain(name="cache"),
        plain("Job", name="batch"),
        instance_types=[V100_X4],
        templates=[{"name": "b", "gpu_count": 2}, {"name": "c"}],
        workloads=[{"name": "cache"}, {"name": "Job/batch", "instance_types": [AMD]}],
    )
    assert {name: (pod["instance_types"], pod["gpus"]) for name, pod in by_template(result).items()} == {
        "a": ([V100_X4], {"main": 4}),
        "b": ([V100_X4], {"main": 2}),
        "Job/batch": ([AMD], {}),
    }


@pytest.mark.parametrize(
    ("model", "count", "requests", "sizes"),
    [
        (
            "T4",
            None,
            {},
            "gn6i-c4g1.xlarge gn6i-c8g1.2xlarge gn6i-c16g1.4xlarge gn6i-c24g1.6xlarge gn6i-c40g1.10xlarge",
        ),
        ("NVIDIA Tesla v100", 1, {}, "gn6v-c8g1.2xlarge gn6e-c12g1.3xlarge"),
        ("T4", 1, {"cpu": "16500m"}, "gn6i-c24g1.6xlarge gn6i-c40g1.10xlarge"),
        ("T4", 1, {"memory": "160Gi"}, "gn6i-c24g1.12xlarge"),
        ("A10", 3, {}, "gn7i-4x.8xlarge gn7i-4x.16xlarge"),
        ("T4", 4, {}, "gn6i-c24g1.24xlarge"),
    ],
)
def test_types_from_a_model(model, count, requests, sizes):
    result = pinned(plain(containers=[container(requests=requests)]), gpu_model=model, gpu_count=count)
    assert result["pods"][0]["instance_types"] == [f"ecs.{size}" for size in sizes.split()]
    assert result["pods"][0]["gpus"] == {"main": count or 1}


@pytest.mark.parametrize(
    ("types", "image", "former", "options", "driver"),
    [
        (T4, "nvidia/cuda:12.4.1-base-ubuntu22.04", None, {}, "tesla=550"),
        (T4, "app", None, {"cuda_version": "11.4"}, "tesla=470"),
        (T4, "app", None, {"cuda_version": "11.8"}, "tesla=535"),
        (T4, "app", None, {"cuda_version": "12.8"}, "tesla=550"),
        (T4, "app:2-cu124", None, {"cuda_version": "11.4"}, "tesla=550"),
        (T4, "app", None, {}, "tesla=550"),
        (f"{T4},{L20}", "app", None, {"cuda_version": "11.4"}, "tesla=535"),
        (T4, "app", "tesla=550", {"driver_version": 535}, "tesla=535"),
        (T4, "app", None, {"driver_version": "525.85.12"}, "tesla=535"),
        (T4, "app", "tesla=525.85.12", {"cuda_version": "12.0"}, "tesla=525.85.12"),
        (T4, "app", "tesla=470.82.01", {"cuda_version": "12.0"}, "tesla=535"),
        (VGPU, "app", "tesla=550", {"cuda_version": "11.4"}, None),
    ],
)
def test_the_driver(types, image, former, options, driver):
    before = plain(containers=[container(image=image)], meta=metadata(driver=former))
    assert pinned(before, instance_types=types, **options)["pods"][0]["driver"] == driver


def test_an_exact_driver_gets_a_warning():
    assert "current release of 535" in pinned(plain(), gpu_model="T4", driver_version="535.161.08")["warnings"]


def test_a_version_alone_pins_the_pods_that_name_a_gpu_type():
    result = pinned(plain(meta=metadata(f"{T4}, {A10}", label=None)), plain(name="cache"), cuda_version="12.4")
    assert pod_of(result["definitions"][0])["metadata"]["annotations"] == {TYPES: f"{T4}, {A10}", DRIVER: "tesla=550"}
    assert (result["definitions"][1], result["findings"]) == (plain(name="cache"), [])


def test_a_request_gets_its_limit_and_the_first_container_none():
    before = plain(containers=[container("proxy"), container(requests={GPU: 2, "cpu": 1})])
    after = pod_of(pinned(before, gpu_model="T4")["definitions"][0])["spec"]["containers"]
    assert after == [container("proxy"), container(gpus=2, requests={GPU: 2, "cpu": 1})]
    after = pod_of(pinned(before, gpu_model="T4", gpu_count=1)["definitions"][0])["spec"]["containers"]
    assert after[1] == container(gpus=1, requests={GPU: 1, "cpu": 1})


def test_the_main_container_need_not_be_the_first():
    pair = [container("proxy"), container("main")]
    default = {"annotations": {"kubectl.kubernetes.io/default-container": "main"}}
    objects = plain(containers=pair, meta=default), workflow({"name": "set", "containerSet": {"containers": pair}})
    assert [pod["gpus"] for pod in pinned(*objects, gpu_model="T4")["pods"]] == [{"main": 1}] * 2


def test_an_amd_type_drops_the_driver():
    result = pinned(plain(meta=metadata(T4, "tesla=550")), instance_types=[AMD])
    assert pod_of(result["definitions"][0])["metadata"]["annotations"] == {TYPES: AMD}


def misplaced(where):
    misplaced = metadata(T4)
    misplaced["annotations"]["k8s.aliyun.com/eci-spot-strategy"] = "SpotAsPriceGo"
    if where == "deployment":
        return {**plain(), "metadata": {"name": "app", **misplaced}}
    if where == "swapped":
        return plain(meta={"labels": misplaced["annotations"], "annotations": misplaced["labels"]})
    call = {"name": "go", "template": "work"}
    return {
        "step": workflow({"name": "all", "steps": [[{**call, "metadata": misplaced}]]}, step(), step("other")),
        "dag": workflow({"name": "all", "metadata": misplaced, "dag": {"tasks": [call]}}, step(), step("other")),
        "display": workflow(step(**misplaced), step("other")),
        "container": workflow({"name": "work", "container": {**container(), "metadata": misplaced}}),
        "cron": workflow(kind="CronWorkflow", metadata=misplaced),
    }[where]


@pytest.mark.parametrize("where", ["deployment", "swapped", "step", "dag", "display", "container", "cron"])
def test_misplaced_settings_are_found_and_moved(where):
    checked = attempt(misplaced(where))
    assert codes(checked) == ["misplaced_annotation", "misplaced_annotation", "misplaced_label"]
    right = "spec.template.metadata." if where in ("deployment", "swapped") else "].metadata."
    assert all(right in finding["fix"] for finding in checked["findings"])
    result = pinned(misplaced(where), cuda_version="12.4")
    assert [(pod["instance_types"], pod["gpus"]) for pod in result["pods"]] == [([T4], {"main": 1})]
    assert (result["findings"], result["text"].count("SpotAsPriceGo")) == ([], 1)


def test_a_type_only_in_a_templates_pod_metadata_goes_on_each_template():
    before = workflow(step("a", 1), step("b", 1), kind="WorkflowTemplate", podMetadata=metadata(T4, "tesla=550"))
    assert codes(attempt(before)) == ["only_in_pod_metadata"] * 2
    result = pinned(before, cuda_version="12.4")
    assert [each["metadata"] for each in result["definitions"][0]["spec"]["templates"]] == [
        metadata(T4, "tesla=550")
    ] * 2
    assert result["findings"] == []


def test_expressions_are_kept():
    meta = metadata("{{workflow.parameters.types}}", "{{workflow.parameters.driver}}")
    before = workflow(step(metadata=meta, podSpecPatch=PATCH % "{{workflow.parameters.g}}"))
    result = pinned(before, gpu_count=2)
    assert (result["definitions"], codes(result)) == ([before], ["not_checked"] * 3)


def test_what_a_template_defaults_to_is_not_changed_for_the_others():
    before = workflow(step("a"), step("b"), templateDefaults={"container": container(gpus=1)})
    result = pinned(before, gpu_model="A10", templates=[{"name": "a", "gpu_count": 2}])
    assert [pod["gpus"] for pod in result["pods"]] == [{"main": 2}, {"main": 1}]


def test_a_workflow_that_borrows_its_templates_is_left_as_it_is():
    borrower = {**workflow(), "spec": {"workflowTemplateRef": {"name": "shared"}}}
    result = pinned(borrower, workflow(kind="WorkflowTemplate", name="shared"), gpu_model="T4")
    assert (result["definitions"][0], len(result["pods"])) == (borrower, 1)
    assert "Workflow/flow is not pinned itself" in result["warnings"]
    assert "Move it to spec.podMetadata.annotations" in attempt({**borrower, "metadata": metadata(T4)})["msg"]


def test_an_added_type_can_be_chosen():
    extra = [{"name": "ecs.gn8ia.4xlarge", "vcpus": 16, "memory_gib": 96, "gpus": 1, "gpu_model": "h20"}]
    result = pinned(plain(), gpu_model="H20", cuda_version="11.4", extra_instance_types=extra)
    assert list(result["pods"][0].values())[1:3] == [["ecs.gn8ia.4xlarge"], "tesla=535"]
    assert result["findings"] == []


@pytest.mark.parametrize(
    ("before", "options", "saying"),
    [
        (plain(), {"gpu_model": "H100"}, "line 10: Deployment/app: no known type has the GPU 'H100'. Give one of A10,"),
        (plain(), {"gpu_model": "T4", "gpu_count": 8}, "The largest is ecs.gn6i-c24g1.24xlarge"),
        (plain(), {"gpu_model": "T4", "gpu_count": 0}, "gpu_count must be 1 or more"),
        (plain(), {"gpu_model": "T4", "instance_types": [T4]}, "not both"),
        (plain(), {"gpu_model": "T4", "cuda_version": 12.1}, "cuda_version needs quotes"),
        (plain(), {"gpu_model": "T4", "cuda_version": 550}, "must be a CUDA version"),
        (plain(), {"gpu_model": "T4", "cuda_version": "13.0"}, "CUDA 13.0 needs driver 580"),
        (plain(), {"gpu_model": "T4", "cuda_version": "12.4", "driver_version": 470}, "needs driver 525"),
        (plain(), {"instance_types": [L20], "driver_version": 470}, "has no driver 470. It has 535, 550"),
        (plain(), {"instance_types": [VGPU], "driver_version": 550}, "has no driver 550"),
        (plain(), {"instance_types": [VGPU, L20], "cuda_version": "12.4"}, "newest driver of these types is 470"),
        (plain(), {"instance_types": [T4], "gpu_count": 2}, "asks for 2 GPUs"),
        (plain(), {"instance_types": ["gn6i.xlarge"]}, "neither an instance type"),
        (plain(), {"cuda_version": "12.4"}, "There is no pod to pin."),
        (
            workflow(step("a"), step("b")),
            {"templates": [{"name": "a", "gpu_model": "T4"}, {"name": "b", "gpu_count": 1}]},
            "There is no pod to pin in b.",
        ),
        (plain(), {"instance_types": [AMD], "gpu_count": 1}, f"but {AMD} has no GPU"),
        (plain(), {"gpu_model": "T4", "containers": ["mian"]}, "The nearest is main"),
        (plain(), {"workloads": [{"name": "ap"}]}, "The nearest is app"),
        (plain(), {"templates": [{"name": "a"}]}, "They have none"),
        (workflow(), {"templates": [{"name": "work"}] * 2}, "names work twice"),
        (plain(), {"extra_instance_types": [{"name": "x", "vcpus": 1, "memory_gib": 1}]}, "'x' is no name"),
        (plain(), {"extra_instance_types": [{"name": T4, "vcpus": 0, "memory_gib": 1}]}, "above 0"),
        (plain(containers=[container(gpus=1)]), {"instance_types": [AMD]}, f"{AMD} has none"),
        (workflow(step(gpus="{{workflow.parameters.g}}")), {"gpu_model": "T4", "gpu_count": 1}, "in podSpecPatch"),
        (workflow(podSpecPatch=PATCH % 1), {"gpu_model": "T4", "gpu_count": 2}, "would override gpu_count 2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(before, options, saying):
    assert saying in attempt(before, **options)["msg"]


@settings(max_examples=40)
@given(
    kind=st.sampled_from(PLAIN_KINDS + ARGO_KINDS),
    model=st.sampled_from(["T4", "A10", "V100", "A100", "P4", "L20"]),
    counts=st.tuples(st.sampled_from([None, 1, 2]), st.sampled_from([None, 0, 1, "2"])),
    cuda=st.sampled_from([None, "11.0", "11.8", "12", "12.4"]),
    meta=st.builds(metadata, st.sampled_from([None, "x", AMD]), st.sampled_from([None, "x", "tesla=470", 5])),
    style=st.fixed_dictionaries({"indent": st.sampled_from([2, 4]), "default_flow_style": st.none() | st.booleans()}),
)
def test_whatever_was_there_a_pinned_pod_is_right(kind, model, counts, cuda, meta, style):
    count, former = counts
    before = workflow(step(gpus=former, metadata=meta), kind=kind) if kind in ARGO_KINDS else None
    text = yaml.safe_dump(before or plain(kind, [container(gpus=former)], meta), **style)
    result = pinned(
        f"# top\n{text}---\n{dump({'apiVersion': 'v1', 'kind': 'X'})}",
        gpu_model=model,
        gpu_count=count,
        cuda_version=cuda,
    )
    assert result["findings"] == []
    assert int(result["pods"][0]["gpus"]["main"]) == (count or int(former or 0) or 1)
    assert list(yaml.safe_load_all(result["text"])) == result["definitions"]
