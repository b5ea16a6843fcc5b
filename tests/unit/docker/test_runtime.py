import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._docker import daemon, daemon_json, runtime
from ansible_collections.gpufleet.cluster.plugins.module_utils._docker.daemon import Flags
from ansible_collections.gpufleet.cluster.plugins.module_utils._docker.runtime import DockerState, RuntimeRequest
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import Refusal

USUAL = {"nvidia": {"path": "nvidia-container-runtime"}}
IMAGES = "/etc/docker-runtimes.d/nvidia"


def decide(config, *flags, **request):
    return runtime.decide(
        RuntimeRequest(**request),
        DockerState(config, next_start=Flags.of(flags)),
        lambda program: "gone" not in program,
    ).config


@pytest.mark.parametrize("entry", [{"path": "/usr/bin/nvidia-container-runtime", "args": []}, {"path": "/opt/own"}])
def test_an_entry_that_works_is_converged(entry):
    config = {"runtimes": {"nvidia": entry}, "default-runtime": "nvidia"}
    assert decide(config, default=True) == config


def test_an_entry_whose_program_is_gone_is_repaired_and_keeps_its_arguments():
    repaired = decide({"runtimes": {"nvidia": {"path": "/gone", "runtimeArgs": ["-d"]}}})
    assert repaired == {"runtimes": {"nvidia": {"path": "nvidia-container-runtime", "runtimeArgs": ["-d"]}}}


def test_someone_elses_default_stays_unless_ours_is_asked_for():
    assert decide({"default-runtime": "crun"}, default=False)["default-runtime"] == "crun"
    assert decide({"default-runtime": "nvidia"}, default=False)["default-runtime"] == "runc"


def test_a_default_that_is_in_both_the_file_and_a_flag_leaves_the_file():
    assert decide({"default-runtime": "nvidia"}, "--default-runtime=nvidia", default=True) == {"runtimes": USUAL}


configs = st.fixed_dictionaries(
    {},
    optional={
        "log-opts": st.just({"max-size": "10m"}),
        "default-runtime": st.sampled_from(["nvidia", "runc"]),
        "runtimes": st.dictionaries(st.sampled_from(["nvidia", "kata"]), st.just({"path": "/opt/x"})),
    },
)
flag_lists = st.lists(st.sampled_from([f"--add-runtime=nvidia={IMAGES}", "--default-runtime=nvidia"]), unique=True)


@given(configs, flag_lists)
def test_the_result_is_stable_keeps_other_settings_and_lets_docker_start(config, flags):
    after = decide(config, *flags, default=True)
    assert decide(after, *flags, default=True) == after
    assert after.get("log-opts") == config.get("log-opts")
    assert after.get("runtimes", {}).get("kata") == config.get("runtimes", {}).get("kata")
    assert ("default-runtime" in after) != ("--default-runtime=nvidia" in flags)
    if "default-runtime" in after:
        assert "nvidia" in after["runtimes"]
    if Flags.of(flags).runtimes:
        assert after.get("runtimes", {}).get("nvidia", {"path": IMAGES})["path"] == IMAGES


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)


@given(
    st.dictionaries(st.text(), json_values, min_size=1), st.sampled_from([2, 4, "\t"]), st.sampled_from(["\n", "\r\n"])
)
def test_a_file_is_written_back_as_it_was_laid_out(config, indent, newline):
    text = (json.dumps(config, indent=indent) + "\n").replace("\n", newline)
    assert daemon_json.render(daemon_json.parse(text, "daemon.json"), text) == text


@pytest.mark.parametrize(
    "value", ['"Zürich"', r'"Z\u00FCrich"', r'"a\/b"', '"\U0001f5a5"', "1.50", "1e3", "1e999", "-0"]
)
def test_a_value_keeps_its_spelling_when_another_key_is_added(value):
    text = f'{{\n  "größe": {value},\n  "labels": "Z\\u00fcrich"\n}}\n'
    config = {**daemon_json.parse(text, "daemon.json"), "default-runtime": "nvidia"}
    assert daemon_json.render(config, text) == text.replace("\n}", ',\n  "default-runtime": "nvidia"\n}')


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\n// why\n"a": 1}', "line 2 column 1.*no comments"),
        ('{"a": 1,}', "line 1"),
        ('{"a": 1, "a": 2}', "stands twice"),
        ("[]", "one JSON object"),
        ('{"runtimes": {"nvidia": "x"}}', "each name to an object"),
        ('{"a": NaN}', "not JSON"),
        ("[" * 100_000, "limit of 32"),
    ],
    ids=range(7),
)
def test_a_file_that_cannot_be_read_names_the_cause(text, message):
    with pytest.raises(Refusal, match=message):
        daemon_json.parse(text, "daemon.json")


@pytest.mark.parametrize(
    ("host", "environment", "uses_gpu"),
    [
        ({"Runtime": "runc", "DeviceRequests": [{"Capabilities": [["gpu"]]}]}, None, True),
        ({"Runtime": "runc", "Devices": [{"PathOnHost": "/dev/nvidia0"}]}, None, True),
        ({"Runtime": "nvidia"}, ["NVIDIA_VISIBLE_DEVICES=0"], True),
        ({"Runtime": "nvidia"}, ["NVIDIA_VISIBLE_DEVICES=void"], False),
        ({"Runtime": "runc"}, ["NVIDIA_VISIBLE_DEVICES=all"], False),
    ],
)
def test_which_containers_use_a_gpu(host, environment, uses_gpu):
    assert daemon.container_of({"Name": "/x", "HostConfig": host, "Config": {"Env": environment}}).uses_gpu == uses_gpu


@pytest.mark.parametrize(
    ("running", "next_start", "default_now", "needs_restart"),
    [([], ["--default-runtime=nvidia"], "runc", True), (["--default-runtime=nvidia"], [], "nvidia", False)],
    ids=["a flag was added", "the flag moves into the file"],
)
def test_a_restart_is_asked_for_only_when_a_reload_cannot_do(running, next_start, default_now, needs_restart):
    live = daemon.Live({"nvidia": "nvidia-container-runtime"}, default_now)
    seen = DockerState({"runtimes": USUAL}, Flags.of(running), Flags.of(next_start), live)
    assert runtime.decide(RuntimeRequest(default=True), seen, bool).needs_restart == needs_restart
