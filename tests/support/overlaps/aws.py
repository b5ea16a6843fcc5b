"""Takes the place of boto3's session. The lab's cloud sells the blocks; the rest is the least that a run asks for."""

from __future__ import annotations

import copy
import functools
import io
from types import SimpleNamespace

import jmespath
from botocore import exceptions

from lab.cloud.blocks import Blocks
from lab.cloud.knobs import Knobs
from lab.cloud.query import ApiError
from lab.cloud.reservations import ACCOUNT, Reservations
from lab.settings import REGION

from .faults import AWS, Fault
from .scheduler import Unknown, current

# With these, botocore reads an empty body as an empty reply. The others' XML parser raises.
JSON_SERVICES = ("ssm", "dynamodb")


class Parameters:
    def __init__(self):
        # The versions of each.
        self.all = {}

    def _get(self, name):
        if name not in self.all:
            raise ApiError("ParameterNotFound")
        return self.all[name]

    def get_parameter(self, request):
        name, _, version = request["Name"].partition(":")
        return {"Parameter": self._get(name)[int(version or 0) - 1]}

    def get_parameters_by_path(self, request):
        return {
            "Parameters": [found[-1] for name, found in self.all.items() if name.rpartition("/")[0] == request["Path"]]
        }

    def put_parameter(self, request):
        name = request["Name"]
        if name in self.all and not request.get("Overwrite"):
            raise ApiError("ParameterAlreadyExists")
        versions = self.all.setdefault(name, [])
        versions.append({"Name": name, "Value": request["Value"], "Version": len(versions) + 1})
        return {"Version": len(versions)}

    def delete_parameter(self, request):
        del self.all[self._get(request["Name"])[0]["Name"]]
        return {}


class Account:
    def __init__(self):
        self.reservations, self.parameters = Reservations(Knobs(page_size=100)), Parameters()
        self.blocks = Blocks(self.reservations)
        # Each has a method for each action that it answers.
        self.services = [self, self.reservations, self.blocks, self.parameters]

    def get_caller_identity(self, _):
        return {"Account": ACCOUNT, "Arn": f"arn:aws:iam::{ACCOUNT}:user/alice"}

    def describe_subnets(self, request):
        return {"Subnets": [{"SubnetId": name, "AvailabilityZone": f"{REGION}a"} for name in request["SubnetIds"]]}

    def describe_instance_types(self, request):
        sizes = {"VCpuInfo": {"DefaultVCpus": 192}, "MemoryInfo": {"SizeInMiB": 2097152}}
        kind = {"ProcessorInfo": {"SupportedArchitectures": ["x86_64"]}, "SupportedUsageClasses": ["on-demand"]}
        return {"InstanceTypes": [{"InstanceType": name, **sizes, **kind} for name in request["InstanceTypes"]]}

    def answer(self, operation, request):
        handler = next(filter(None, (getattr(service, operation, None) for service in self.services)), None)
        if not handler:
            raise Unknown(f"The AWS call {operation}")
        for reservation in self.reservations.all.values():
            # The lab has noted the real clock's time.
            reservation.made = 0
        self.reservations.tick()
        self.blocks.tick()
        try:
            reply = copy.deepcopy(handler(request))
        except ApiError as error:
            raise _client_error(operation, error.code, str(error), error.status) from None
        return {**reply, "Body": io.BytesIO(reply["Body"])} if "Body" in reply else reply


def _client_error(operation, code, message, status):
    reply = {"Error": {"Code": code, "Message": message}, "ResponseMetadata": {"HTTPStatusCode": status}}
    return exceptions.ClientError(reply, operation)


class Client:
    def __init__(self, service, _region=None, config=None):
        self._service, self._retries = service, config.retries["total_max_attempts"] > 1

    def __getattr__(self, operation):
        return functools.partial(self._call, operation)

    def _call(self, operation, **request):
        me = current()
        details = str(request.get("Name") or request.get("Path") or "")
        fault, account = me.run.call(AWS, f"{self._service}:{operation}", details), me.run.world.account
        if fault is Fault.EXPIRED:
            raise _client_error(operation, "ExpiredToken", "The security token included in the request is expired", 400)
        if fault is Fault.ERROR:
            raise _client_error(operation, "InternalError", "An internal error has occurred", 500)
        reply = account.answer(operation, request)
        me.run.await_reply()
        if fault is Fault.EMPTY and self._service in JSON_SERVICES:
            return {}
        if fault is Fault.CUT and self._retries:
            return self._call(operation, **request)
        if fault:
            raise exceptions.ConnectionClosedError(endpoint_url=self._service)
        return reply

    def get_paginator(self, operation):
        def paginate(PaginationConfig, **request):
            return SimpleNamespace(search=lambda path: jmespath.search(path, self._call(operation, **request)) or [])

        return SimpleNamespace(paginate=paginate)


def session(_variables):
    return SimpleNamespace(region_name=REGION, client=Client)
