import ast
import inspect

from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.dnf import dnf_script


def test_it_stands_alone_and_parses_on_rhel_8s_python():
    tree = ast.parse(inspect.getsource(dnf_script), feature_version=(3, 6))
    assert [node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)] == ["typing"]
