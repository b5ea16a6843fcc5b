"""The collection as it is built and installed, under the checks of its docs and on this machine."""

import json
import os
import subprocess
import sys

import pytest

from lab import environments, package


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    return package.install(tmp_path_factory.mktemp("collections"))


@pytest.fixture
def run(installed):
    def run_(*argv):
        environment = {**os.environ, "ANSIBLE_COLLECTIONS_PATH": str(installed.parents[2]), "PYTHONPATH": ""}
        environment |= {"ANSIBLE_CALLBACK_RESULT_FORMAT": "json", "PYTHONDONTWRITEBYTECODE": "1"}
        done = subprocess.run(
            argv, cwd=installed, env=environment, input="", capture_output=True, text=True, timeout=300
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run_


def test_the_tarball_holds_the_collection_and_nothing_else(installed):
    shipped = {"FILES.json", "MANIFEST.json", "LICENSE", "README.md", "CHANGELOG.rst", "changelogs", "docs"}
    assert {path.name for path in installed.iterdir()} == {
        *shipped,
        "inventories",
        "meta",
        "playbooks",
        "plugins",
        "requirements-optional.yml",
        "roles",
    }
    assert [*installed.rglob("__pycache__"), *installed.glob("inventories/lab")] == []


def test_docs_and_changelog_lint(run):
    assert run("antsibull-docs", "lint-collection-docs", "--plugin-docs", ".") == ""
    assert run("antsibull-changelog", "lint-changelog-yaml", "changelogs/changelog.yaml") == ""


@pytest.mark.thorough
def test_galaxy_would_import_the_tarball(tmp_path):
    programs = environments.ensure("3.11", "galaxy-importer==0.4.44")
    done = subprocess.run(
        [programs / "python", "-m", "galaxy_importer.main", package.build(tmp_path)],
        cwd=tmp_path,
        env=os.environ | environments.variables(programs, tmp_path),
        input="",
        capture_output=True,
        text=True,
        timeout=900,
    )
    said = done.stdout + done.stderr
    assert done.returncode == 0, said
    assert "Importer processing completed successfully" in said
    complaints = [line for line in said.splitlines() if line.startswith(("WARNING", "ERROR"))]
    # It lints the collection uninstalled, so it cannot follow the import in inventories/pull/local.yml.
    assert [line for line in complaints if "Failed to find gpufleet.cluster.site playbook" not in line] == []


def test_site_finds_the_example_inventorys_hosts(run):
    assert "gpu02" in run("ansible-playbook", "gpufleet.cluster.site", "-i", "inventories/example", "--list-hosts")


def ad_hoc(run, module, arguments, *options):
    python = f"ansible_python_interpreter={sys.executable}"
    shown = run("ansible", "localhost", "-e", python, "-m", module, "-a", json.dumps(arguments), *options)
    return json.loads(shown[shown.index(" => {") + 4 :])


def test_the_filter_in_a_template(run):
    template = "{{ {'gpus': ['p3.2xlarge'], 'cuda_version': 12.4} | gpufleet.cluster.nvidia_driver_for }}"
    chosen = ad_hoc(run, "debug", {"msg": template})["msg"]
    assert (chosen["branch"], chosen["kernel_module"]) == ("580", "proprietary")


@pytest.mark.parametrize("text", ["", '\ufeff{\r\n\t"debug": true\r\n}'], ids=["empty", "bom and crlf"])
def test_docker_runtime_edits_a_file_alone(run, tmp_path, text):
    config = tmp_path / "daemon.json"
    config.write_bytes(text.encode())
    arguments = {"config_file": str(config), "reload": False, "executable": "/bin/sh", "default": True}
    assert ad_hoc(run, "gpufleet.cluster.docker_runtime", arguments, "--check")["changed"]
    assert config.read_bytes() == text.encode()
    assert ad_hoc(run, "gpufleet.cluster.docker_runtime", arguments)["changed"]
    ours = {"default-runtime": "nvidia", "runtimes": {"nvidia": {"path": "/bin/sh"}}}
    assert json.loads(config.read_text()) == {**({"debug": True} if text else {}), **ours}
    assert not ad_hoc(run, "gpufleet.cluster.docker_runtime", arguments)["changed"]
