import subprocess

import pytest

from lab import releases
from lab.shell import LabError


def test_a_clone_without_the_release_says_how_to_get_it(tmp_path, monkeypatch):
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True, timeout=60)
    monkeypatch.setattr(releases, "CHECKOUT", tmp_path)
    monkeypatch.setattr(releases, "CACHE", tmp_path / "cache")
    with pytest.raises(LabError, match="git fetch --unshallow"):
        releases.ensure("1.2.0")
    assert list((tmp_path / "cache/releases").iterdir()) == []
