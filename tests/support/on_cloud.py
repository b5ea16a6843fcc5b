"""Runs the AWS modules in this process against the lab's cloud, each with no more than its documented permissions."""

import contextlib
import functools
import importlib
import io
import json
import multiprocessing
import os
import re
import signal
import subprocess
from datetime import datetime, timedelta, timezone
from unittest import mock

import boto3
from ansible.module_utils.testing import patch_module_args
from botocore.httpsession import URLLib3Session

from lab.cloud import control
from lab.settings import CHECKOUT

FORK = multiprocessing.get_context("fork")
HOLDS = "/gpufleet/cluster-holds/"


def documented_actions(module):
    rows = re.findall(r"(?m)^\| `(\w+)`[^|]*\| (.*) \|$", (CHECKOUT / "docs/iam.md").read_text())
    row = dict(rows).get(module, "")
    inherited = [action for other in re.findall(r"Those of `(\w+)`", row) for action in documented_actions(other)]
    return ["sts:GetCallerIdentity", *re.findall(r"`(\w+:\w+)`", row), *inherited]


def later(**delta):
    return (datetime.now(timezone.utc) + timedelta(**delta)).strftime("%Y-%m-%dT%H:%M:%SZ")


def run_module(module, check=False, **arguments):
    main = importlib.import_module(f"ansible_collections.gpufleet.cluster.plugins.modules.{module}").main
    out, warnings, environment = io.StringIO(), [], dict(os.environ)
    with (
        patch_module_args({**arguments, "_ansible_check_mode": check}),
        mock.patch("ansible.module_utils.basic.AnsibleModule.warn", lambda _, text: warnings.append(text)),
        contextlib.redirect_stdout(out),
        contextlib.suppress(SystemExit),
    ):
        main()
    assert dict(os.environ) == environment
    return {**json.loads(out.getvalue()), "warnings": " ".join(warnings)}


@functools.cache
def _client(service, url):
    return boto3.client(service, endpoint_url=url)


class Cloud(control.Cloud):
    def set(self, **knobs):
        self.ask("set", **knobs)

    def attempt(self, module, check=False, denied=(), **arguments):
        allowed = [action for action in documented_actions(module) if action not in denied]
        self.set(allowed=[action for action in allowed if not check or re.search(":(Describe|Get|List)", action)])
        return run_module(module, check, **arguments)

    def run(self, module, **arguments):
        result = self.attempt(module, **arguments)
        assert not result.get("failed"), result["msg"]
        return result

    def fail(self, module, saying, **arguments):
        result = self.attempt(module, **arguments)
        assert result.get("failed"), result
        assert re.search(saying, result["msg"]), result["msg"]
        return result

    def refuse(self, module, saying, **arguments):
        """It fails having only read, but for a hold that it has given back."""
        before, writes = self.holder(), self._hold_writes()
        self.ask("calls")
        result = self.fail(module, saying, **arguments)
        changes = [call for call in self.ask("calls") if not re.search(":(Describe|Get|List)", call)]
        assert changes == ["ssm:PutParameter"] * (self._hold_writes() - writes)
        assert self.holder() == before
        assert not result.get("changed")
        return result

    def kill(self, module, when, **arguments):
        """SIGKILL a run at the first request for which `when(number, request, answered)` holds."""

        def doomed():
            send, sent = URLLib3Session.send, []

            def fatal_send(session, request):
                sent.append(request)
                for answered in (False, True):
                    reply = send(session, request) if answered else None
                    if when(len(sent) - 1, request, answered):
                        os.kill(os.getpid(), signal.SIGKILL)
                return reply

            URLLib3Session.send = fatal_send
            self.attempt(module, **arguments)

        child = FORK.Process(target=doomed)
        child.start()
        child.join(300)
        assert child.exitcode == -signal.SIGKILL

    def together(self, module, *argument_sets):
        results, start = FORK.Queue(), FORK.Barrier(len(argument_sets))

        def one(arguments):
            start.wait(60)
            results.put(self.attempt(module, **arguments))

        for arguments in argument_sets:
            FORK.Process(target=one, args=[arguments]).start()
        return [results.get(timeout=120) for _ in argument_sets]

    def client(self, service):
        return _client(service, self.url)

    def _parameters(self):
        pages = self.client("ssm").get_paginator("get_parameters_by_path").paginate(Path="/gpufleet", Recursive=True)
        return {found["Name"]: found for found in pages.search("Parameters")}

    def parameters(self):
        """All but the clusters' holds, which stay for good."""
        return {name: found["Value"] for name, found in self._parameters().items() if not name.startswith(HOLDS)}

    def _hold_writes(self):
        return sum(found["Version"] for name, found in self._parameters().items() if name.startswith(HOLDS))

    def holder(self, cluster="lab"):
        """The title of the run in the hold's newest version."""
        found = self._parameters().get(HOLDS + cluster)
        hold = found and json.loads(found["Value"])["hold"]
        return hold and hold["run"]["title"]

    def clear(self):
        self.ask("reset")
        for name in self._parameters():
            self.client("ssm").delete_parameter(Name=name)

    def sold(self):
        return self.ask("sold")["reservations"]

    def add_reservation(self, name=None, state=None, used=0, **fields):
        usual = {"InstanceType": "p5.48xlarge", "TotalInstanceCount": 2, "InstancePlatform": "Linux/UNIX"}
        fields = {**usual, "AvailabilityZone": "us-east-1a", **fields}
        return self.ask("add_reservation", fields=fields, tags={"Name": name} if name else {}, state=state, used=used)

    def add_block(self, name=None, starts=-24, ends=48, **fields):
        """Hours from now."""
        dates = {"StartDate": later(hours=starts), "EndDate": later(hours=ends)}
        return self.add_reservation(name, **{"ReservationType": "capacity-block", **dates, **fields})

    def pcluster(self, *argv, cluster="lab"):
        done = subprocess.run(["pcluster", *argv, "-n", cluster], capture_output=True, text=True, timeout=300)
        return json.loads(done.stdout)

    def instances(self, node_type="Compute"):
        filters = {"tag:parallelcluster:node-type": node_type, "instance-state-name": "running"}
        found = self.client("ec2").describe_instances(Filters=[{"Name": k, "Values": [v]} for k, v in filters.items()])
        return {instance["InstanceId"] for group in found["Reservations"] for instance in group["Instances"]}

    def set_fleet(self, status, cluster="lab"):
        data = {"status": {"S": status}, "lastStatusUpdatedTime": {"S": "2026-12-25 09:00:00.000000+00:00"}}
        item = {"Id": {"S": "COMPUTE_FLEET"}, "Data": {"M": data}}
        self.client("dynamodb").put_item(TableName=f"parallelcluster-{cluster}", Item=item)

    def info(self, cluster="lab"):
        return self.run("pcluster_cluster_info", cluster_name=cluster)
