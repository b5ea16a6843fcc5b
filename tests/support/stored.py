"""What release 1.2.0 stored. A test names its files with `reads`, which lets another find a file that none reads."""

import json

import pytest

from lab.settings import CHECKOUT

FOLDER = CHECKOUT / "tests/fixtures/release-1.2.0"


def reads(*names):
    """Runs the test for each file, whose path is its argument `file`."""
    return pytest.mark.parametrize("file", [FOLDER / name for name in names], ids=names)


def reads_as(expected_by_name):
    """The same, with each file's value as the argument `expected`."""
    cases = [(FOLDER / name, expected) for name, expected in expected_by_name.items()]
    return pytest.mark.parametrize(("file", "expected"), cases, ids=list(expected_by_name))


def path_on_host(file):
    return "/" + "/".join(file.relative_to(FOLDER).parts[2:])


def as_json(file):
    return json.loads(file.read_text())
