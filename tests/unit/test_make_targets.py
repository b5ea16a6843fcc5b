"""`make test-all` leaves no scenario out, and no scenario runs only without its thorough tests."""

import re

from lab.settings import CHECKOUT

MAKEFILE = (CHECKOUT / "Makefile").read_text()
RECIPES = dict(re.findall(r"(?m)^([a-z-]+):.*\n((?:\t.*\n)*)", MAKEFILE))
PARTS = re.search(r"(?m)^PARTS := (.*)", MAKEFILE)[1].split()


def test_each_test_target_is_a_part_of_test_all():
    assert "$(PARTS)" in RECIPES["test-all"]
    assert {name for name in RECIPES if name.startswith("test")} == {"test-all", *PARTS}


def test_each_scenario_runs_whole_in_exactly_one_part():
    commands = re.findall(r"(?m)^\t\$\(LAB\) molecule (.*)", "".join(RECIPES[part] for part in PARTS))
    scenarios = [path.parent.name for path in CHECKOUT.glob("molecule/*/molecule.yml")]
    assert sorted(" ".join(commands).split()) == sorted(scenarios)
