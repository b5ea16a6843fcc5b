import shlex
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._ecs import config, package, sharing, user_data
from ansible_collections.gpufleet.cluster.plugins.module_utils._ecs.agent_request import AgentOptions
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import Refusal
from tests.support.on_cloud import run_module

KEYS = st.sampled_from(["A", "B", "AB"])
VALUES = st.text("a=\"' #$\\&/;`é{", max_size=6).map(str.strip)
LINES = st.one_of(
    st.builds(
        "{}{}{}={}".format, st.sampled_from(["", "  ", "export ", "#"]), KEYS, st.sampled_from(["", " "]), VALUES
    ),
    st.sampled_from(["", "# note", "stray"]),
)


def test_it_is_read_as_the_agent_reads_it():
    text = ' A=1\r\nA="2" # c\nexport B=1\nC = 1\n#D=1\nE=a=b\nF\n'
    assert config.parse(text) == {"A": '"2" # c', "export B": "1", "C ": " 1", "#D": "1", "E": "a=b"}


@given(st.lists(LINES, max_size=6), st.sampled_from(["\n", "\r\n"]), st.dictionaries(KEYS, st.none() | VALUES))
def test_an_edit_sets_its_keys_and_keeps_every_other_line(lines, newline, wanted):
    after = config.edit(newline.join(lines), wanted)
    assert {key: config.parse(after).get(key) for key in wanted} == wanted
    assert config.edit(after, wanted) == after

    def others(text):
        return [
            line
            for line in text.splitlines()
            if line and line.strip().removeprefix("export ").partition("=")[0].strip() not in wanted
        ]

    assert others(after) == others(newline.join(lines))


@pytest.mark.parametrize(
    ("line", "saying"),
    [
        ("\ufeffA=1", "so it is not set"),
        ("export A=1", "so it is not set"),
        ("A = 1", "so it is not set"),
        ('A="dev"', "the quotes"),
        ("A=1 # why", "a comment"),
        ("A=${B}", "not expanded"),
        ("ECS_ENABLE_GPU_SUPPORT=True", "only exactly `true`"),
    ],
)
def test_what_the_agent_would_misread_is_named(line, saying):
    [warning] = config.misreadings(f'# A="x"\nB={{"a": "b"}}\r\n{line}\n', "f")
    assert warning.startswith("f, line 3:")
    assert saying in warning


def test_values_are_written_as_the_agent_takes_them():
    given_ = {
        "ECS_INSTANCE_ATTRIBUTES": {"gpus": 1, "spot": True},
        "ECS_ENABLE_GPU_SUPPORT": "True",
        "P": [22],
        "N": None,
    }
    assert list(config.settings_of(given_).values()) == ['{"gpus":"1","spot":"true"}', "true", "[22]", None]


@pytest.mark.parametrize(
    ("given_", "saying"),
    [
        ({"ECS_INSTANCE_ATTRIBUTES": ["gpus"]}, "must be a mapping"),
        ({"ECS_INSTANCE_ATTRIBUTES": {"cuda": 12.1}}, "needs quotes"),
        ({"ECS_INSTANCE_ATTRIBUTES": {"a": "x,y"}}, "does not take the attribute"),
        ({"ECS_INSTANCE_ATTRIBUTES": dict.fromkeys("abcdefghijk", "x")}, "at most 10"),
        ({"ECS_RESERVED_MEMORY": 65536}, "0 to 65535"),
        ({"ECS_CLUSTER": '"dev"'}, "name or ARN"),
        ({"A": "1\nB=2"}, "one line"),
        ({"A B": "1"}, "not the name of a setting"),
    ],
)
def test_what_the_agent_could_not_take_is_refused(given_, saying):
    with pytest.raises(Refusal, match=saying):
        config.settings_of(given_)


def test_the_module_edits_a_file_with_a_bom_and_crlf_and_hides_secrets(tmp_path):
    file = tmp_path / "ecs.config"
    file.write_bytes(b"\xef\xbb\xbfECS_CLUSTER=dev\r\n# note\r\nOLD=1")
    request = {
        "config_file": str(file),
        "settings": {"ECS_CLUSTER": "dev", "OLD": None, "ECS_ENGINE_AUTH_DATA": "hunter2"},
    }
    preview = run_module("ecs_agent_config", check=True, **request)
    assert (preview["diff"]["after"], "hunter2" in str(preview)) == (
        "ECS_CLUSTER=dev\nECS_ENGINE_AUTH_DATA=(hidden)\n",
        False,
    )
    assert [run_module("ecs_agent_config", **request)["changed"] for _ in range(2)] == [True, False]
    assert file.read_bytes() == b"ECS_CLUSTER=dev\r\n# note\r\nECS_ENGINE_AUTH_DATA=hunter2\r\n"


def test_lone_crs_are_refused(tmp_path):
    file = tmp_path / "ecs.config"
    file.write_bytes(b"# note\rA=1\r")
    assert "lone CR" in run_module("ecs_agent_config", config_file=str(file), settings={"B": 2})["msg"]


def test_only_secrets_are_hidden():
    given_ = {
        "ECS_NVIDIA_RUNTIME": "nvidia",
        "ECS_ENGINE_AUTH_DATA": {"hub": {"username": "nvidia", "password": "pw"}},
        "HTTP_PROXY": "http://me:word@proxy",
        "NO_PROXY": "localhost",
        "USE_TOKEN": "true",
        "AWS_SESSION_TOKEN": None,
    }
    assert config.secrets_in(given_) == {"ECS_ENGINE_AUTH_DATA": ["pw"], "HTTP_PROXY": ["http://me:word@proxy"]}


@settings(max_examples=30)
@given(st.dictionaries(KEYS, st.none() | VALUES), st.sampled_from(["", "Z=1", "Z=1\n"]))
def test_user_data_writes_what_the_role_would(tmp_path_factory, given_, former):
    folder, wishes = tmp_path_factory.mktemp("root"), AgentOptions.of({"cluster": "dev"}, given_)
    (folder / "user").write_text(former)
    script = user_data.render(wishes)
    for path, name in ((config.USER_FILE, "user"), (config.INSTANCE_FILE, "instance")):
        script = script.replace(path, shlex.quote(str(folder / name)))
    for _ in range(2):
        subprocess.run(["bash", "-c", script], check=True, timeout=30)
        assert (folder / "user").read_text() == config.edit(former, wishes.settings)
    assert (folder / "instance").read_text() == "ECS_ENABLE_GPU_SUPPORT=true\n"


@pytest.mark.parametrize(
    ("options", "on", "off"),
    [
        ("-D", "-D --default-runtime nvidia", "-D"),
        ("--default-runtime=nvidia -D", "--default-runtime=nvidia -D", "-D"),
        ("-D --default-runtime crun", "-D --default-runtime nvidia", "-D --default-runtime crun"),
    ],
)
def test_dockers_flag(options, on, off):
    text = '# note\nOPTIONS="{}"\n'.format
    assert [sharing.with_flag(text(options), wanted) for wanted in (True, False)] == [text(on), text(off)]


@pytest.mark.parametrize(
    ("release", "machine", "name"),
    [
        ({"ID": "amzn", "ID_LIKE": "fedora", "VERSION_ID": "2023"}, "x86_64", "ecs-init-1.108.3-1.amzn2023.x86_64.rpm"),
        ({"ID": "ubuntu", "ID_LIKE": "debian"}, "aarch64", "amazon-ecs-init-1.108.3-1.arm64.deb"),
        ({"ID": "rocky", "ID_LIKE": "rhel centos fedora"}, "x86_64", "amazon-ecs-init-1.108.3-1.x86_64.rpm"),
    ],
)
def test_amazons_package_names(release, machine, name):
    assert package.file_name("1.108.3", release, machine) == name
