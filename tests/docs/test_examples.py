import importlib
import re

import pytest

from lab.settings import CHECKOUT
from tests.support import examples

PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md")), *sorted(CHECKOUT.glob("roles/*/README.md"))]
PLUGINS = [path for kind in ("modules", "filter", "lookup") for path in sorted(CHECKOUT.glob(f"plugins/{kind}/*.py"))]


def relative(path):
    return str(path.relative_to(CHECKOUT))


@pytest.mark.parametrize("page", PAGES, ids=relative)
def test_a_page(page):
    assert list(examples.in_page(page)) == []


@pytest.mark.parametrize("plugin", PLUGINS, ids=relative)
def test_a_plugins_examples(plugin):
    package = f"ansible_collections.gpufleet.cluster.plugins.{plugin.parent.name}"
    text = importlib.import_module(f"{package}.{plugin.stem}").EXAMPLES
    assert [*examples.in_names(text), *examples.in_yaml(text)] == []


@pytest.mark.parametrize("path", sorted(CHECKOUT.glob("inventories/**/*.yml")), ids=relative)
def test_an_inventory_with_its_commented_settings_switched_on(path):
    text = re.sub(r"(?m)^( *)# (?=[a-z]+_\w+: )", r"\1", path.read_text())
    assert [each for each in examples.in_yaml(text) if not each.endswith((" lab_keys", " lab_name"))] == []


MISTAKES = {
    "```sh\nansible-playbook gpufleet.cluster.nvidia_driver\n```": "no playbook is named",
    "```sh\ntrue && ansible-playbook gpufleet.cluster.site \\\n  --dry-run\n```": "does not take",
    "```sh\nansible-playbook gpufleet.cluster.site -e nvidia_version=580\n```": "variable nvidia_version",
    """```sh\nansible-playbook gpufleet.cluster.site -e '{"nvidia_driver_state": "gone"}'\n```""": "must be one of",
    "```sh\nansible-playbook gpufleet.cluster.site -i inventories/none\n```": "there is no inventories/none",
    "```sh\nansible all -m gpufleet.cluster.nvidia_gpu_health_info -a gpus=8\n```": "gpus",
    "```sh\nmake tests\n```": "no target tests",
    "```sh\npython -m lab.none\n```": "no module lab.none",
    "```yaml\na: [\n```": "not YAML",
    "```yaml\nall:\n  vars:\n    nvidia_driver_branch: 580\n```": "variable nvidia_driver_branch",
    "```yaml\nnvidia_driver_state: present\nnvida_driver_version: 580\n```": "variable nvida_driver_version",
    "```yaml\n- gpufleet.cluster.pcluster_fleet: {state: running}\n```": "missing required arguments: cluster_name",
    "```yaml\n- gpufleet.cluster.site:\n```": "no module is named",
    "Run `gpufleet.cluster.sight`.": "nothing named sight",
    "Set `slurm_node_colour: red`.": "variable slurm_node_colour",
    "| Theirs | Ours |\n|---|---|\n| `nvidia_driver_branch` | `nvidia_driver_twig` |": "variable nvidia_driver_twig",
    "Install gpufleet-cluster-0.0.1.tar.gz.": "not 0.0.1",
    "[a](none.md)": "leads nowhere",
    "# A `b`, c?\n[a](#a-b-c) [b](page.md#d)": "page.md#d leads nowhere",
}


@pytest.mark.parametrize(("text", "said"), MISTAKES.items(), ids=MISTAKES.values())
def test_a_made_up_mistake_is_found(tmp_path, text, said):
    (tmp_path / "page.md").write_text(text + "\n")
    (found,) = examples.in_page(tmp_path / "page.md")
    assert said in found
