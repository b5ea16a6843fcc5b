"""Runs the real pcluster executable, and reads its responses."""

from __future__ import annotations

import json
import re
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .._aws.session import Aws
from .._host.commands import Watcher, run, which
from .._host.errors import FleetError, Refusal
from .config import Config

SECONDS = 900
OPTION = "executable, or for the playbooks in pcluster_capacity_executable"


@dataclass(frozen=True)
class Objection:
    """A change that the update policy forbids as things stand."""

    parameter: str
    message: str

    @property
    def needs_stopped_nodes(self) -> bool:
        return "compute nodes must be stopped" in self.message and "login nodes must" not in self.message

    @property
    def queue(self) -> str | None:
        found = re.search(r"SlurmQueues\[([^]]+)\]", self.parameter)
        return found and found[1]


@dataclass(frozen=True)
class Response:
    changes: tuple[dict[str, str], ...] = ()
    objections: tuple[Objection, ...] = ()
    warnings: tuple[str, ...] = ()


def _response(reply: dict[str, Any]) -> Response:
    changes = tuple(
        {
            "parameter": item["parameter"],
            "before": item.get("currentValue", "-"),
            "after": item.get("requestedValue", "-"),
        }
        for item in reply.get("changeSet", ())
    )
    objections = tuple(
        Objection(item["parameter"], item["message"]) for item in reply.get("updateValidationErrors", ())
    )
    warnings = (item["message"] for item in reply.get("validationMessages", ()) if item["level"] == "WARNING")
    return Response(changes, objections, tuple(f"pcluster: {text}" for text in warnings))


@dataclass(frozen=True)
class Cli:
    executable: str
    aws: Aws
    cluster_name: str
    # The cluster's, if it exists.
    version: str | None = None
    suppressed: Sequence[str] = ()
    watchers: Sequence[Watcher] = ()

    def watched_by(self, watcher: Watcher) -> Cli:
        return replace(self, watchers=[watcher])

    def _install(self) -> str:
        return f"pip install 'aws-parallelcluster{f'=={self.version}' if self.version else ''}' six"

    def _failure(self, message: str) -> FleetError:
        """Asks for the version only now, since that takes seconds."""
        own = re.search(r"[0-9]+\.[0-9]+\.\w+", run(self.executable, "version", timeout=120).checked())
        if own and ((self.version and own[0] != self.version) or not own[0].startswith("3.")):
            return Refusal(
                f"{self.executable} is version {own[0]}, and {self.cluster_name} needs {self.version or '3'}. Run "
                f"`{self._install()}` in a virtual environment, and name its pcluster in {OPTION}. It said: {message}"
            )
        return FleetError(f"pcluster failed: {message}")

    def _run(self, command: str, *options: str) -> dict[str, Any]:
        if not which(self.executable):
            raise Refusal(f"{self.executable} is not installed. Run `{self._install()}`, or name it in {OPTION}.")
        argv = (self.executable, command, "--cluster-name", self.cluster_name, "--region", self.aws.region, *options)
        done = run(*argv, timeout=SECONDS, env=self.aws.environment, watchers=self.watchers)
        try:
            reply: dict[str, Any] = json.loads(done.out)
        except ValueError:
            raise self._failure(done.said) from None
        message = str(reply.get("message", ""))
        # A dry run that passes exits 1, as does an update with nothing to do.
        has_passed = done.ok or re.search("Request would have succeeded|No changes found", message)
        if has_passed or reply.get("updateValidationErrors"):
            return reply
        findings = reply.get("configurationValidationErrors", ())
        errors = [item["message"] for item in findings if item["level"] == "ERROR"]
        if errors or message.startswith("Invalid cluster configuration"):
            raise Refusal(f"pcluster rejects the config: {' '.join(errors) or message}")
        raise self._failure(message)

    def _submit(self, command: str, config: Config, *options: str) -> Response:
        if which(self.executable) and not shutil.which("node"):
            raise Refusal(
                f"pcluster {command} needs Node.js, and there is no `node` on PATH. Install the package nodejs."
            )
        suppress = ("--suppress-validators", *self.suppressed) if self.suppressed else ()
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "cluster.yaml")
            # pcluster refuses a tab even at the end of a line.
            file.write_bytes(config.text_without_tabs.encode())
            return _response(self._run(command, "--cluster-configuration", str(file), *options, *suppress))

    def create(self, config: Config, dry_run: bool) -> Response:
        return self._submit("create-cluster", config, "--dryrun", str(dry_run).lower())

    def dry_run(self, config: Config) -> Response:
        return self._submit("update-cluster", config, "--dryrun", "true")

    def update(self, config: Config, force: bool = False) -> None:
        response = self._submit("update-cluster", config, "--force-update", str(force).lower())
        if response.objections:
            raise FleetError(f"pcluster refuses the update: {describe(response.objections)}")

    def delete(self) -> None:
        self._run("delete-cluster")


def describe(objections: Sequence[Objection]) -> str:
    return " ".join(f"{item.parameter}: {item.message.rstrip('.')}." for item in objections)
