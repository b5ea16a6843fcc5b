"""Calls to AWS, named by their IAM actions, with errors written for the user."""

from __future__ import annotations

import copy
import functools
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

from .._host.commands import wait_for
from .._host.errors import FleetError, Refusal

try:
    import boto3
    import botocore.session
    from botocore import exceptions, xform_name
    from botocore.config import Config
    from botocore.configprovider import ConfiguredEndpointProvider
except ImportError:
    boto3 = None

Reply = dict[str, Any]
Value = TypeVar("Value")

ARGUMENTS: dict[str, dict[str, Any]] = {
    "region": {"type": "str"},
    "profile": {"type": "str"},
    "access_key": {"type": "str", "no_log": False},
    "secret_key": {"type": "str", "no_log": True},
    "session_token": {"type": "str", "no_log": True},
    "endpoint_url": {"type": "str"},
    "aws_ca_bundle": {"type": "path"},
}
INSTALL = f"{sys.executable} -m pip install --upgrade boto3"
THROTTLED = ("RequestLimitExceeded", "Throttling", "ThrottlingException")
DENIED = ("UnauthorizedOperation", "AccessDenied", "AccessDeniedException")


class AwsError(FleetError):
    def __init__(self, message: str, code: str = "", rejected: bool = False) -> None:
        super().__init__(message)
        self.code = code
        # True only if this attempt certainly had no effect.
        self.rejected = rejected


@contextmanager
def _as_aws_error(action: str) -> Iterator[None]:
    try:
        yield
    except exceptions.ClientError as error:
        code, message = (error.response.get("Error", {}).get(key) or "" for key in ("Code", "Message"))
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        # A bare number for a code is the page of a proxy, which may have passed the request on.
        rejected = code in THROTTLED or (400 <= status < 500 and status != 408 and code[:1].isalpha())
        cause = f"The AWS credentials lack the permission {action}" if code in DENIED else f"{action} failed"
        raise AwsError(f"{cause}: {message} ({code})", code, rejected) from error
    # Not only botocore's own errors: a garbled reply raises whatever its parser does.
    except Exception as error:
        never_sent = (
            exceptions.EndpointConnectionError,
            exceptions.ConnectTimeoutError,
            exceptions.NoCredentialsError,
            exceptions.ParamValidationError,
        )
        raise AwsError(f"{action} failed: {error}", rejected=isinstance(error, never_sent)) from error


@contextmanager
def ignoring(code: str) -> Iterator[None]:
    try:
        yield
    except AwsError as error:
        if error.code != code:
            raise


def _variables(options: Mapping[str, Any]) -> dict[str, str | None]:
    """The options as changes to boto3's environment variables. None removes one."""
    env = os.environ
    if bool(options["access_key"]) != bool(options["secret_key"]) or (options["access_key"] and options["profile"]):
        raise Refusal("The credentials are partial or mixed. Give either profile, or both access_key and secret_key.")
    # The second name of each is one that amazon.aws reads and boto3 does not.
    chosen = {
        "AWS_DEFAULT_REGION": options["region"] or env.get("AWS_REGION"),
        "AWS_ENDPOINT_URL": options["endpoint_url"] or env.get("AWS_URL"),
        "AWS_CA_BUNDLE": options["aws_ca_bundle"],
        "AWS_ACCESS_KEY_ID": env.get("AWS_ACCESS_KEY_ID") or env.get("AWS_ACCESS_KEY"),
        "AWS_SECRET_ACCESS_KEY": env.get("AWS_SECRET_ACCESS_KEY") or env.get("AWS_SECRET_KEY"),
    }
    variables: dict[str, str | None] = {name: value for name, value in chosen.items() if value}
    if options["endpoint_url"]:
        variables |= {name: None for name in env if name.startswith("AWS_ENDPOINT_URL_")}
    # Keys in the environment would beat a profile, and spend another account's money.
    if options["profile"] or options["access_key"]:
        variables |= {
            "AWS_PROFILE": options["profile"],
            "AWS_DEFAULT_PROFILE": None,
            "AWS_ACCESS_KEY_ID": options["access_key"],
            "AWS_SECRET_ACCESS_KEY": options["secret_key"],
            "AWS_SESSION_TOKEN": options["session_token"],
            "AWS_SECURITY_TOKEN": None,
        }
    return {name: value or None for name, value in variables.items()}


def _session(variables: Mapping[str, str | None]) -> Any:
    """The session that boto3 would make in a process with these variables, as pcluster does."""
    environment = {name: value for name, value in {**os.environ, **variables}.items() if value}
    # Each setting gets a fixed default, and no variable or config key to read.
    names = {"profile": "AWS_PROFILE", "region": "AWS_DEFAULT_REGION", "ca_bundle": "AWS_CA_BUNDLE"}
    core = botocore.session.Session(
        {setting: (None, None, variables[name], None) for setting, name in names.items() if name in variables}
    )
    core.get_component("credential_provider").get_provider("env").environ = environment
    create_client = core.create_client

    def create_client_at_endpoint(service: str, **arguments: Any) -> Any:
        url = ConfiguredEndpointProvider({}, {}, service, environment).provide()
        return create_client(service, **{**arguments, "endpoint_url": url})

    if "AWS_ENDPOINT_URL" in variables:
        # Set here, it also reaches the client with which boto3 assumes a role.
        core.create_client = create_client_at_endpoint
    return boto3.Session(botocore_session=core)


class Aws:
    def __init__(self, options: Mapping[str, Any], region: str | None = None) -> None:
        if boto3 is None:
            raise Refusal(f"This module needs boto3. Install it: {INSTALL}")
        # With these, a child process uses the same account, region and endpoint.
        self.environment = _variables({**options, "region": options["region"] or region})
        with _as_aws_error("Reading the AWS configuration"):
            self._session = _session(self.environment)
            self.region: str = self._session.region_name
        if not self.region:
            raise Refusal("No AWS region is set. Give the option region, or set AWS_REGION.")
        self._clients: dict[tuple[str, int], Any] = {}

    def in_region(self, region: str) -> Aws:
        """The same credentials, for a service that only some regions have."""
        other = copy.copy(self)
        other.region, other._clients = region, {}
        return other

    def _client(self, action: str, attempts: int) -> tuple[Any, str]:
        service, operation = action.split(":")
        if (service, attempts) not in self._clients:
            # total_max_attempts, since max_attempts=1 sends twice.
            retries = {"mode": "standard", "total_max_attempts": attempts}
            config = Config(retries=retries, connect_timeout=15, read_timeout=90, user_agent_extra="gpufleet.cluster")
            with _as_aws_error(action):
                self._clients[service, attempts] = self._session.client(service, self.region, config=config)
        client = self._clients[service, attempts]
        if not hasattr(client, xform_name(operation)):
            raise AwsError(f"boto3 {boto3.__version__} is too old for {action}. Run: {INSTALL}", rejected=True)
        return client, xform_name(operation)

    def call(self, action: str, **arguments: Any) -> Reply:
        return self._call(action, 6, arguments)

    def call_once(self, action: str, **arguments: Any) -> Reply:
        """For a call that must not take effect twice: it is never sent again."""
        return self._call(action, 1, arguments)

    def _call(self, action: str, attempts: int, arguments: Mapping[str, Any]) -> Reply:
        client, method = self._client(action, attempts)
        with _as_aws_error(action):
            reply: Reply = getattr(client, method)(**_given(arguments))
            return {**reply, "Body": reply["Body"].read()} if "Body" in reply else reply

    def items(self, action: str, expression: str, limit: int | None = None, **arguments: Any) -> list[Reply]:
        """What a JMESPath expression finds on all pages."""
        client, method = self._client(action, 6)
        with _as_aws_error(action):
            pages = client.get_paginator(method).paginate(**_given(arguments), PaginationConfig={"MaxItems": limit})
            return [item for item in pages.search(expression) if item is not None]

    @functools.cached_property
    def caller(self) -> Reply:
        return self.call("sts:GetCallerIdentity")

    @property
    def account_and_region(self) -> dict[str, str]:
        return {"account_id": self.caller["Account"], "region": self.region}

    def __str__(self) -> str:
        return f"account {self.caller['Account']}, {self.region}"


def _given(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}


def poll(obstacle: Callable[[], str | None], timeout: float) -> str | None:
    """boto3 has no waiters for reservations or fleets."""
    return wait_for(obstacle, timeout, interval=0.5, slowest=15)


def poll_until(read: Callable[[], Value], timeout: float, is_done: Callable[[Value], object] = bool) -> Value:
    """The first reading that is done, or the last one when the time is up."""
    readings: list[Value] = []

    def obstacle() -> str | None:
        readings[:] = [read()]
        return None if is_done(readings[0]) else "not done"

    poll(obstacle, timeout)
    return readings[0]


def tags_of(thing: Reply) -> dict[str, str]:
    return {tag["Key"]: tag.get("Value", "") for tag in thing.get("Tags", ())}


def tag_list(tags: Mapping[str, str]) -> list[dict[str, str]]:
    return [{"Key": key, "Value": value} for key, value in tags.items()]
