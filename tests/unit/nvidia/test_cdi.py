"""CDI specs across a change of driver, with a fake nvidia-ctk."""

import json
import subprocess
from dataclasses import asdict

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import FleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.host import Host
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.toolkit import cdi, cdi_choices
from lab.settings import CHECKOUT
from tests.support.gpu_host import GpuHost

OLD, NEW = "580.65.06", "580.95.05"
PROGRAM = CHECKOUT / "tests/support/fake_nvidia_ctk.py"
BY_TYPE, NO_COMPAT = "--device-name-strategy=type-index", "--disable-hook=enable-cuda-compat"


@pytest.fixture
def host(tmp_path, monkeypatch):
    made = GpuHost(tmp_path)
    made.program("nvidia-ctk", f'exec {PROGRAM} "$@"')
    monkeypatch.setenv("PATH", made.path)
    monkeypatch.setenv("FAKE_DRIVER_VERSION_FILE", str(made.write("driver", OLD)))
    return made


def generate(path, *options):
    subprocess.run(["nvidia-ctk", "cdi", "generate", f"--output={path}", *options], check=True, capture_output=True)
    return path


def upgrade(host, meanwhile=lambda: None):
    stored = json.loads(json.dumps({path: asdict(each) for path, each in cdi.choices(Host(host.root)).items()}))
    host.write("driver", NEW)
    meanwhile()
    cdi.regenerate(Host(host.root), NEW, {path: cdi_choices.Choices.of(each) for path, each in stored.items()})


def has_refresh_unit(host, command):
    shown = "echo LoadState=loaded; echo ActiveState=inactive"
    host.program("systemctl", f"case $1 in show) {shown};; restart) {command};; esac")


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
def test_a_spec_is_what_its_own_options_would_give_under_the_new_driver(host, name, options):
    options = [option.format(root=host.root) for option in options]
    spec = generate(host.root / "etc/cdi" / name, *options)
    spec.chmod(0o640)
    upgrade(host)
    assert spec.read_text() == generate(host.root / name, *options).read_text()
    assert (NEW in spec.read_text(), spec.stat().st_mode & 0o777) == (True, 0o640)


def test_a_spec_that_a_reboot_removed_or_the_toolkits_unit_overwrote_has_its_names_again(host):
    specs = [generate(host.root / f"var/run/cdi/{name}.yaml", BY_TYPE, NO_COMPAT) for name in ("nvidia", "site")]
    has_refresh_unit(host, f"nvidia-ctk cdi generate --output={specs[0]}")
    upgrade(host, meanwhile=specs[1].unlink)
    wanted = generate(host.root / "wanted.yaml", BY_TYPE, NO_COMPAT).read_text()
    assert [spec.read_text() for spec in specs] == [wanted, wanted]


def test_what_the_toolkits_unit_writes_with_the_sites_options_stays(host):
    spec = generate(host.root / "var/run/cdi/nvidia.yaml", BY_TYPE)
    has_refresh_unit(host, f"nvidia-ctk cdi generate --output={spec} {BY_TYPE}; echo '# by the unit' >> {spec}")
    upgrade(host)
    assert spec.read_text().endswith("# by the unit\n")


def test_an_older_toolkit_is_given_no_option_that_it_lacks(host, monkeypatch):
    spec = generate(host.root / "etc/cdi/nvidia.yaml", BY_TYPE, NO_COMPAT, "--no-all-device")
    monkeypatch.setenv("FAKE_TOOLKIT_MINOR", "17")
    upgrade(host)
    assert spec.read_text() == generate(host.root / "wanted.yaml", BY_TYPE).read_text()


def test_a_gpu_that_has_left_the_host_is_not_asked_for(host):
    spec = generate(host.root / "etc/cdi/nvidia.yaml", "--device-name-strategy=uuid")
    spec.write_text(spec.read_text().replace("000000000001", "000000000007"))
    upgrade(host)
    assert [each["name"][-3:] for each in yaml.safe_load(spec.read_text())["devices"]] == ["000", "all"]


@pytest.mark.parametrize(("script", "said"), [("echo no NVML; exit 1", "no NVML"), ("true", "wrote no spec")])
def test_a_failure_leaves_the_spec_whole(host, script, said):
    spec = generate(host.root / "etc/cdi/nvidia.yaml", BY_TYPE)
    before = spec.read_text()
    host.program("nvidia-ctk", script)
    with pytest.raises(FleetError, match=said):
        upgrade(host)
    assert spec.read_text() == before


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [("name: gpu0", "name: training", "the device name training"), ("nvidia-cdi-hook", "audit", "not NVIDIA's")],
)
def test_what_nvidia_ctk_cannot_make_again_is_refused(host, old, new, said):
    spec = generate(host.root / "etc/cdi/nvidia.yaml", BY_TYPE)
    assert not list(cdi.objections(cdi.choices(Host(host.root))))
    spec.write_text(spec.read_text().replace(old, new))
    [objection] = cdi.objections(cdi.choices(Host(host.root)))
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
