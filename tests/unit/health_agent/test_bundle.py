"""The health check's zipapp, built as a host builds it: from the sources in the zip file that Ansible ships."""

import ast
import io
import subprocess
import sys
import zipfile

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._health_agent import bundle
from lab.settings import CHECKOUT

UTILS = CHECKOUT / "plugins/module_utils"
SOURCES = {str(path.relative_to(UTILS)): path.read_text() for path in UTILS.rglob("*.py")}
BUILD = """import sys
sys.path.insert(0, sys.argv[1])
from utils._health_agent import bundle
sys.stdout.buffer.write(bundle.build())
assert "utils._health_agent.program" not in sys.modules
"""
WATCH = "_health_agent/watch.py"


def built_from(folder, sources):
    with zipfile.ZipFile(folder / "payload.zip", "w") as payload:
        for name, text in {"__init__.py": "", **sources}.items():
            payload.writestr(f"utils/{name}", text)
    return subprocess.check_output([sys.executable, "-I", "-S", "-c", BUILD, folder / "payload.zip"], timeout=60)


def without_docstrings(source):
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, (ast.Module, ast.ClassDef, ast.FunctionDef)) and ast.get_docstring(node) is not None:
            node.body = node.body[1:] or ([] if node is tree else [ast.Pass()])
    return ast.dump(tree)


def test_no_source_loses_any_code():
    for name, source in SOURCES.items():
        assert ast.dump(ast.parse(bundle.bare_code(source))) == without_docstrings(source), name


@pytest.mark.parametrize(
    "source",
    [
        'a = "# b"',
        "a = '\\'#'",
        'a = "\\\\" + "#"',
        'a = """b\n\n# c  \nd:\n"""',
        'f(\n    """b"""\n)',
        "a = ''''#\n'''",
    ],
)
def test_what_is_in_a_string_stays(source):
    assert bundle.bare_code(f"# It's a \"comment\n{source}  # So's this") == f"{source}\n"


def test_comments_and_docstrings_change_no_byte(tmp_path):
    reworded = {
        name: "# New.\n" + text.replace("\n\n\ndef ", "\n\n\n# from . import bundle\ndef ") + "\n# The end's here."
        for name, text in SOURCES.items()
    }
    head = "def reason_for(errors: Sequence[Finding]) -> str:\n"
    assert head in reworded[WATCH]
    reworded[WATCH] = reworded[WATCH].replace('"""', '"""New.\n\n', 1).replace(head, f'{head}    """A "new" one."""\n')
    assert built_from(tmp_path, reworded) == bundle.build()


def test_code_changes_the_zipapp(tmp_path):
    changed = SOURCES[WATCH].replace("MAX_REASON = 300", "MAX_REASON = 301")
    assert built_from(tmp_path, {**SOURCES, WATCH: changed}) != bundle.build()


def test_sources_that_cannot_be_read_give_no_empty_zipapp(tmp_path, capfd):
    with pytest.raises(subprocess.CalledProcessError):
        built_from(tmp_path, {name: text for name, text in SOURCES.items() if name != "_health_agent/program.py"})
    assert "sources cannot be read" in capfd.readouterr().err


def test_the_zipapp_needs_nothing_else_and_has_no_planner(tmp_path):
    (tmp_path / "health.pyz").write_bytes(packed := bundle.build())
    assert b"repaired" in subprocess.check_output([sys.executable, "-I", "-S", tmp_path / "health.pyz", "--help"])
    # A change to any code in it is drift on every node.
    for name in zipfile.ZipFile(io.BytesIO(packed)).namelist():
        assert not name.endswith("plan.py")
        assert not {"_node", "_packages", "_docker", "_operations", "controller"} & set(name.split("/"))
