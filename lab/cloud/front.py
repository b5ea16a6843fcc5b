"""python -m lab.cloud.front PORT: the server. It prints its address once it is ready."""

from __future__ import annotations

import fnmatch
import json
import os
import re
import sys
import threading
import time
import traceback
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

from botocore import xform_name
from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from werkzeug.test import Client

from lab.cloud import moto_gaps, prices, query
from lab.cloud.account import INTERNAL
from lab.cloud.knobs import Fault
from lab.cloud.query import ApiError, Fields
from lab.cloud.world import World
from lab.settings import NAME

Response = tuple[int, list[tuple[str, str]], bytes]
TICK_SECONDS = 0.25

world = World()
moto, moto_lock = Client(DomainDispatcherApplication(create_backend_app), use_cookies=False), threading.Lock()


def _handler(service: str, form: dict[str, str]) -> Callable[[Fields], Fields] | None:
    owners = {"ec2": (world.reservations, world.blocks), "cloudformation": (world.stacks,)}.get(service, ())
    if form.get("Action", "").endswith("Tags") and not form.get("ResourceId.1", "").startswith("cr-"):
        return None
    if form.get("Action") == "DescribeStacks" and "StackName" not in form and world.stacks.all:
        return world.stacks.describe_stacks
    if service == "cloudformation" and "TemplateURL" not in form and not world.stacks.knows(form.get("StackName", "")):
        return None
    return next(filter(None, (getattr(owner, xform_name(form["Action"]), None) for owner in owners)), None)


def _fault_for(action: str) -> Fault | None:
    for fault in world.knobs.faults:
        if fault.times and fnmatch.fnmatch(action, fault.action):
            fault.skip, fault.times = fault.skip - 1, fault.times - (fault.skip <= 0)
            if fault.skip < 0:
                return fault
    return None


class Front(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_: object) -> None:
        """The calls are logged by name instead."""

    def _send(self, status: int, headers: list[tuple[str, str]], body: bytes) -> None:
        self.send_response(status)
        sized = any(name.lower() == "content-length" for name, _ in headers)
        for name, value in [*headers, *([] if sized else [("Content-Length", str(len(body)))])]:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def _control(self, body: bytes) -> Response:
        command = self.path.removeprefix("/_lab/")
        # Two labs can be given the same port.
        if self.headers.get("X-Lab", NAME) != NAME:
            return 409, [], b""
        if command == "stop":
            threading.Timer(0.1, os._exit, [0]).start()
            return 200, [], b"null"
        with world.lock:
            return 200, [], json.dumps(getattr(world, command)(**json.loads(body)), default=str).encode()

    def _carry_out(self, service: str, form: dict[str, str], body: bytes) -> Response:
        if form.get("Action", "").startswith("Purchase"):
            time.sleep(world.knobs.purchase_seconds)
        if self.headers.get("X-Amz-Target") == "AWSPriceListService.GetProducts":
            return 200, [], json.dumps(prices.get_products(json.loads(body))).encode()
        if handler := _handler(service, form):
            with world.lock:
                return 200, [], query.answer(service, form, handler).encode()
        if form.get("Action") == "RunInstances" and form.get("DryRun") == "true":
            # moto would reject pcluster's list of block devices.
            raise ApiError("DryRunOperation", status=412)
        if service == "s3" and self.path.endswith("?policy"):
            # pcluster's bucket policy denies plain HTTP.
            return 204, [], b""
        with moto_lock:
            base = f"http://{self.headers['Host']}"
            reply = moto.open(self.path, base_url=base, method=self.command, headers=dict(self.headers), data=body)
        return reply.status_code, list(reply.headers), reply.data

    def _serve(self, service: str, body: bytes) -> Response | None:
        """None drops the connection."""
        is_form = "urlencoded" in self.headers.get("Content-Type", "")
        form = dict(parse_qsl(body.decode(), keep_blank_values=True)) if is_form else {}
        name = form.get("Action") or self.headers.get("X-Amz-Target", "").rpartition(".")[2]
        action = f"{service}:{name or self.command.title() + 'Object' + 'Version' * ('versionId=' in self.path)}"
        agent, fault = self.headers.get("User-Agent", ""), None
        if "gpufleet.cluster" in agent:
            world.log.append(action)
            if world.knobs.allowed is not None and action not in world.knobs.allowed:
                raise ApiError("UnauthorizedOperation" if service == "ec2" else "AccessDeniedException", action, 403)
        if INTERNAL not in agent:
            with world.lock:
                fault = _fault_for(action)
        response = self._carry_out(service, form, body) if not fault or fault.takes_effect else None
        if fault and fault.code:
            raise ApiError(fault.code, status=fault.status)
        return None if fault else response

    def handle_any(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        signed = re.search(r"/(\w+)/aws4_request", self.headers.get("Authorization", ""))
        response: Response | None
        try:
            if self.path.startswith("/_lab/"):
                response = self._control(body)
            else:
                # An unsigned request is pcluster's attempt to reach AWS through us.
                response = self._serve(signed[1], body) if signed else (403, [], b"")
        except ApiError as error:
            as_json = json.dumps({"__type": error.code, "message": str(error)})
            said = as_json if "X-Amz-Target" in self.headers else query.error_body(signed[1] if signed else "", error)
            response = error.status, [], said.encode()
        if response:
            self._send(*response)
        else:
            self.close_connection = True

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = do_CONNECT = handle_any


def main() -> None:
    moto_gaps.close()
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Front)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    world.open_account(url)
    print(url, flush=True)
    while True:
        time.sleep(TICK_SECONDS * (4 if any(head.slurm for head in list(world.heads.values())) else 1))
        try:
            with world.lock:
                world.tick()
        except Exception:  # noqa: BLE001 - a test may have stopped slurmctld, and the next tick tries again
            traceback.print_exc()


if __name__ == "__main__":
    main()
