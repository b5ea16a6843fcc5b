"""CDI specs across a change of driver, with a fake nvidia-ctk."""

import json
from dataclasses import asdict

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import FleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.toolkit import cdi, cdi_choices
from lab.settings import CHECKOUT
from tests.support.gpu_host import GpuHost

OLD, NEW = "580.65.06", "580.95.05"
PROGRAM = CHECKOUT / "tests/support/fake_nvidia_ctk.py"
BY_TYPE, NO_COMPAT = "--device-name-strategy=type-index", "--disable-hook=enable-cuda-compat"


@pytest.fixture
def machine(tmp_path):
    made = GpuHost(tmp_path)
    made.program("nvidia-ctk", f'exec {PROGRAM} "$@"')
    made.host.environment["FAKE_DRIVER_VERSION_FILE"] = str(made.write("driver", OLD))
    return made


def generate(machine, name, *options):
    machine.host.run("nvidia-ctk", "cdi", "generate", f"--output={machine.root / name}", *options).checked()
    return machine.root / name


def upgrade(machine, meanwhile=lambda: None):
    stored = json.loads(json.dumps({path: asdict(each) for path, each in cdi.choices(machine.host).items()}))
    machine.write("driver", NEW)
    meanwhile()
    cdi.regenerate(machine.host, NEW, {path: cdi_choices.Choices.of(each) for path, each in stored.items()})


def has_refresh_unit(machine, command):
    shown = "echo LoadState=loaded; echo ActiveState=inactive"
    machine.program("systemctl", f"case $1 in show) {shown};; restart) {command};; esac")


@pytest.mark.parametrize("name", ["nvidia.yaml", "nvidia.json"])
@pytest.mark.parametrize(
    "options",
    [
        [],
        [BY_TYPE, NO_COMPAT],
        [BY_TYPE, "--device-name-strategy=uuid", "--disable-hook=all"],
        ["--device-id=1", "--no-all-device"],
        ["--device-name-strategy=uuid", "--device-id=0"],
        ["--ldconfig-path=/sbin/ldconfig.real", "--nvidia-cdi-hook-path={root}/bin/nvidia-ctk"],
    ],
)
def test_a_spec_is_what_its_own_options_would_give_under_the_new_driver(machine, name, options):
    options = [option.format(root=machine.root) for option in options]
    spec = generate(machine, f"etc/cdi/{name}", *options)
    spec.chmod(0o640)
    upgrade(machine)
    assert spec.read_text() == generate(machine, name, *options).read_text()
    assert (NEW in spec.read_text(), spec.stat().st_mode & 0o777) == (True, 0o640)


def test_a_spec_that_a_reboot_removed_or_the_toolkits_unit_overwrote_has_its_names_again(machine):
    specs = [generate(machine, f"var/run/cdi/{name}.yaml", BY_TYPE, NO_COMPAT) for name in ("nvidia", "site")]
    has_refresh_unit(machine, f"nvidia-ctk cdi generate --output={specs[0]}")
    upgrade(machine, meanwhile=specs[1].unlink)
    wanted = generate(machine, "wanted.yaml", BY_TYPE, NO_COMPAT).read_text()
    assert [spec.read_text() for spec in specs] == [wanted, wanted]


def test_what_the_toolkits_unit_writes_with_the_sites_options_stays(machine):
    spec = generate(machine, "var/run/cdi/nvidia.yaml", BY_TYPE)
    has_refresh_unit(machine, f"nvidia-ctk cdi generate --output={spec} {BY_TYPE}; echo '# by the unit' >> {spec}")
    upgrade(machine)
    assert spec.read_text().endswith("# by the unit\n")


def test_an_older_toolkit_is_given_no_option_that_it_lacks(machine):
    spec = generate(machine, "etc/cdi/nvidia.yaml", BY_TYPE, NO_COMPAT, "--no-all-device")
    machine.host.environment["FAKE_TOOLKIT_MINOR"] = "17"
    upgrade(machine)
    assert spec.read_text() == generate(machine, "wanted.yaml", BY_TYPE).read_text()


def test_a_gpu_that_has_left_the_host_is_not_asked_for(machine):
    spec = generate(machine, "etc/cdi/nvidia.yaml", "--device-name-strategy=uuid")
    spec.write_text(spec.read_text().replace("000000000001", "000000000007"))
    upgrade(machine)
    assert [each["name"][-3:] for each in yaml.safe_load(spec.read_text())["devices"]] == ["000", "all"]


@pytest.mark.parametrize(("script", "said"), [("echo no NVML; exit 1", "no NVML"), ("true", "wrote no spec")])
def test_a_failure_leaves_the_spec_whole(machine, script, said):
    spec = generate(machine, "etc/cdi/nvidia.yaml", BY_TYPE)
    before = spec.read_text()
    machine.program("nvidia-ctk", script)
    with pytest.raises(FleetError, match=said):
        upgrade(machine)
    assert spec.read_text() == before


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [("name: gpu0", "name: training", "the device name training"), ("nvidia-cdi-hook", "audit", "not NVIDIA's")],
)
def test_what_nvidia_ctk_cannot_make_again_is_refused(machine, old, new, said):
    spec = generate(machine, "etc/cdi/nvidia.yaml", BY_TYPE)
    assert not list(cdi.objections(cdi.choices(machine.host)))
    spec.write_text(spec.read_text().replace(old, new))
    [objection] = cdi.objections(cdi.choices(machine.host))
    assert said in objection


@given(
    st.sets(st.sampled_from(["0", "1:0", "gpu0", "mig1:0", "GPU-a-b", "all", "mine"])),
    st.sets(st.sampled_from(["chmod", "create-symlinks", "update-ldcache"])),
    st.sampled_from([["nvidia-cdi-hook"], ["nvidia-ctk", "hook"]]),
    st.sampled_from([json.dumps, yaml.safe_dump, lambda spec: yaml.safe_dump(spec, default_flow_style=True)]),
    st.sampled_from(["\n", "\r\n", "  # name: noise\n"]),
)
def test_names_and_hooks_are_read_in_any_layout(names, hooks, program, dump, newline):
    listed = [{"args": [*program, hook], "hookName": "createContainer", "path": program[0]} for hook in sorted(hooks)]
    spec = {"devices": [{"name": name} for name in sorted(names)], "containerEdits": {"hooks": listed}}
    found = cdi_choices.read(dump(spec).replace("\n", newline))
    assert (set(found.names), set(found.hooks), found.foreign_hooks) == (names, hooks, 0)
