"""python -m lab.sanity [OPTIONS]: `ansible-test sanity` on the collection as it is shipped.

ansible-test downloads pip from Ansible's own server before it installs its tools. Here uv installs the same pinned
versions, so a machine needs only a package index.
"""

from __future__ import annotations

import os
import shutil
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

import ansible_test._internal as ansible_test
from ansible_test._internal.python_requirements import PipInstall

from lab import environments, package
from lab.settings import CHECKOUT
from lab.shell import run


def _install_with_uv(_config: object, python: Any, commands: list[object], _connection: object) -> None:
    files = [text for command in commands if isinstance(command, PipInstall) for _path, text in command.requirements]
    if pins := [line for text in files for line in text.splitlines() if line and not line.startswith("#")]:
        run(environments.UV, "pip", "install", "--no-config", "--compile-bytecode", "--python", python.path, *pins)


def main() -> None:
    with tempfile.TemporaryDirectory() as collections:
        installed = package.install(Path(collections))
        (installed / "tests").mkdir()
        shutil.copy(CHECKOUT / "tests/config.yml", installed / "tests")
        os.chdir(installed)
        with mock.patch("ansible_test._internal.commands.sanity.run_pip", _install_with_uv):
            ansible_test.main(
                ["ansible-test", "sanity", "--local", "--python", sysconfig.get_python_version(), *sys.argv[1:]]
            )


if __name__ == "__main__":
    main()
