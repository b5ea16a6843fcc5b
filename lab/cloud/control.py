"""Starts, commands and stops the cloud. Needs only the standard library."""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
import sys
import time
import urllib.error
import urllib.request
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from lab import tools
from lab.settings import CHECKOUT, CLOUD_PORT, NAME, STATE
from lab.shell import LabError, step

CLUSTER = "lab"
LOG = STATE / "cloud.log"


@dataclass(frozen=True)
class Cloud:
    url: str = f"http://127.0.0.1:{CLOUD_PORT}"

    def ask(self, command: str, /, **arguments: object) -> Any:
        """The commands are the methods of `World`, and `stop`."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        request = urllib.request.Request(f"{self.url}/_lab/{command}", json.dumps(arguments).encode(), {"X-Lab": NAME})
        try:
            with opener.open(request, timeout=300) as reply:
                return json.load(reply)
        except OSError as error:
            if isinstance(error, urllib.error.HTTPError) and error.code == HTTPStatus.CONFLICT:
                raise LabError(f"{self.url} is another lab's cloud. Set LAB_CLOUD_PORT to a free port.") from error
            raise LabError(f"The lab's cloud did not answer {command}: {error}. See {LOG}.") from error


def start(port: int) -> Cloud:
    """Port 0 takes a free one."""
    if os.environ.get("AWS_ACCESS_KEY_ID") != "lab":
        raise LabError("The cloud needs the lab's environment: use make, `make shell` or `python -m lab run`.")
    tools.install_node()
    STATE.mkdir(parents=True, exist_ok=True)
    with LOG.open("w") as log:
        server = subprocess.Popen(
            [sys.executable, "-m", "lab.cloud.front", str(port)],
            cwd=CHECKOUT,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            start_new_session=True,
        )
    url = server.stdout.readline().strip() if server.stdout else ""
    if not url:
        raise LabError(
            f"The lab's cloud did not start on port {port}; LAB_CLOUD_PORT moves it.\n{LOG.read_text()[-1000:]}"
        )
    return Cloud(url)


def up(with_slurm: bool = False) -> None:
    down()
    with step(f"Starting a stand-in for AWS on 127.0.0.1:{CLOUD_PORT}, with the cluster {CLUSTER}"):
        start(CLOUD_PORT).ask("add_cluster", name=CLUSTER, with_slurm=with_slurm)


def down() -> None:
    with contextlib.suppress(LabError):
        Cloud().ask("stop")
        time.sleep(0.5)
