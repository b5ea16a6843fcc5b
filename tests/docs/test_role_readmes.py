import pytest
import yaml

from lab import role_readmes
from lab.settings import CHECKOUT
from lab.shell import LabError

WITH_DEFAULTS = sorted(path.parents[1] for path in CHECKOUT.glob("roles/*/defaults/main.yml"))
each_role = pytest.mark.parametrize(
    "role", sorted({*WITH_DEFAULTS, *role_readmes.public_roles()}), ids=lambda role: role.name
)


@each_role
def test_the_defaults_are_the_specs(role):
    defaults = yaml.safe_load((role / "defaults/main.yml").read_text())
    specified = {name: option.get("default") for name, option in role_readmes.options(role).items()}
    # As text, since 0 == False.
    assert yaml.safe_dump(defaults) == yaml.safe_dump(specified)


@each_role
def test_the_readme_is_generated_from_the_spec(role):
    assert (role / "README.md").read_text() == role_readmes.generated(role), "Run: python -m lab.role_readmes"


@pytest.fixture
def made_up(tmp_path):
    options = {
        "x_mode": {"description": ["V(a|b) or", "C(\\1)."], "choices": ["", "on", "off"], "default": "on"},
        "x_count": {"description": "How\n many.", "default": 0, "required": True},
    }
    (tmp_path / "meta").mkdir()
    spec = {"argument_specs": {"main": {"options": options}}}
    (tmp_path / "meta/argument_specs.yml").write_text(yaml.safe_dump(spec, sort_keys=False))
    return tmp_path


def test_only_the_table_is_written(made_up):
    (made_up / "README.md").write_text("Before.\n\n| Variable | Old |\n|---|---|\n| `gone` | 1 |\n\n| Other |\n")
    assert role_readmes.generated(made_up) == (
        "Before.\n\n| Variable | Default | Meaning |\n|---|---|---|\n"
        "| `x_mode` | `on` | `a\\|b` or `\\1`. One of `on`, `off`. |\n"
        "| `x_count` | `0` | How many. Required. |\n\n| Other |\n"
    )


def test_a_readme_without_the_table_is_refused(made_up):
    (made_up / "README.md").write_text("No table.\n")
    with pytest.raises(LabError, match="needs one table"):
        role_readmes.generated(made_up)
