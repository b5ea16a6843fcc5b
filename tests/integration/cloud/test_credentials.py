import os
import re
import sys

import pytest
import yaml

from ansible_collections.gpufleet.cluster.plugins.module_utils._aws import session
from ansible_collections.gpufleet.cluster.plugins.module_utils._pcluster.cli import Cli
from lab.settings import CHECKOUT
from tests.support.on_cloud import documented_actions

INFO = "ec2_capacity_reservation_info"
UNSET = dict.fromkeys(session.ARGUMENTS)


def test_the_action_group_and_the_policies_cover_every_aws_module():
    modules = [
        path.stem for path in CHECKOUT.glob("plugins/modules/*.py") if "gpufleet.cluster.aws" in path.read_text()
    ]
    assert yaml.safe_load((CHECKOUT / "meta/runtime.yml").read_text())["action_groups"]["aws"] == sorted(modules)
    assert [module for module in modules if len(documented_actions(module)) < 2] == []


PROFILES = """
[default]
region = ca-central-1
[profile other]
aws_access_key_id = other
aws_secret_access_key = other-secret
region = eu-west-1
"""
KEYS = {"AWS_ACCESS_KEY_ID": "env", "AWS_SECRET_ACCESS_KEY": "env-secret", "AWS_SESSION_TOKEN": "env-token"}
GIVEN = {"access_key": "given", "secret_key": "given-secret"}
# What a session would send, and where. Nothing is sent.
DESCRIBE = """
def describe(session):
    keys, client = session.get_credentials(), session.client("ec2")
    return {
        "keys": [keys.access_key, keys.secret_key, keys.token],
        "region": session.region_name,
        "url": client.meta.endpoint_url,
        "ca_bundle": client._endpoint.http_session._verify,
    }
"""
AS_PCLUSTER = f"#!{sys.executable}\nimport boto3, json\n{DESCRIBE}\nprint(json.dumps(describe(boto3.Session())))\n"


@pytest.fixture
def only_variables(tmp_path, monkeypatch):
    def set_them(variables, profiles=PROFILES):
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            monkeypatch.delenv(name)
        (tmp_path / "config").write_text(profiles)
        own = {"AWS_CONFIG_FILE": str(tmp_path / "config"), "AWS_SHARED_CREDENTIALS_FILE": os.devnull}
        for name, value in {**own, "AWS_EC2_METADATA_DISABLED": "true", **variables}.items():
            monkeypatch.setenv(name, value)

    return set_them


@pytest.mark.parametrize(
    ("variables", "options", "expected"),
    [
        (KEYS, {"profile": "other"}, {"keys": ["other", "other-secret", None], "region": "eu-west-1"}),
        ({**KEYS, "AWS_PROFILE": "other"}, {}, {"keys": ["env", "env-secret", "env-token"], "region": "eu-west-1"}),
        (
            {**KEYS, "AWS_PROFILE": "other", "AWS_DEFAULT_PROFILE": "missing", "AWS_SECURITY_TOKEN": "old"},
            {**GIVEN, "profile": "", "aws_ca_bundle": "/own.pem"},
            {"keys": ["given", "given-secret", None], "region": "ca-central-1", "ca_bundle": "/own.pem"},
        ),
        (
            {"AWS_ACCESS_KEY": "old", "AWS_SECRET_KEY": "s", "AWS_REGION": "us-west-2", "AWS_URL": "http://a.invalid"},
            {},
            {"keys": ["old", "s", None], "region": "us-west-2", "url": "http://a.invalid"},
        ),
        (
            {"AWS_ENDPOINT_URL_EC2": "http://b.invalid", "AWS_DEFAULT_REGION": "us-west-2"},
            {**GIVEN, "session_token": "token", "endpoint_url": "http://a.invalid", "region": "us-east-2"},
            {"keys": ["given", "given-secret", "token"], "region": "us-east-2", "url": "http://a.invalid"},
        ),
        (
            {**KEYS, "AWS_ENDPOINT_URL_EC2": "http://b.invalid", "AWS_URL": "http://a.invalid"},
            {},
            {"url": "http://b.invalid"},
        ),
    ],
)
def test_pcluster_gets_the_modules_credentials_region_and_endpoint(
    only_variables, tmp_path, variables, options, expected
):
    only_variables(variables)
    before, program, ours = dict(os.environ), tmp_path / "pcluster", {}
    program.write_text(AS_PCLUSTER)
    program.chmod(0o755)
    aws = session.Aws({**UNSET, **options})
    theirs = Cli(str(program), aws, "lab")._run("describe-cluster")
    exec(DESCRIBE, ours)
    assert theirs == ours["describe"](aws._session) == theirs | expected
    assert dict(os.environ) == before


def test_a_role_is_assumed_at_the_endpoint_url(cloud, only_variables):
    role = "[profile role]\nsource_profile = other\nrole_arn = arn:aws:iam::123456789012:role/buyer\n"
    only_variables({"AWS_ENDPOINT_URL": f"{cloud.url}/_lab/nowhere"}, PROFILES + role)
    aws = session.Aws({**UNSET, "profile": "role", "region": "us-east-1", "endpoint_url": cloud.url})
    assert "assumed-role/buyer" in aws.caller["Arn"]


def test_endpoint_url_is_used(cloud, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"{cloud.url}/_lab/nowhere")
    cloud.add_reservation()
    assert len(cloud.run(INFO, endpoint_url=cloud.url)["capacity_reservations"]) == 1


@pytest.mark.parametrize(
    ("options", "saying"),
    [({"profile": "nobody"}, r"profile \(nobody\) could not be found"), ({"access_key": "x"}, "both access_key and")],
)
def test_bad_credentials_are_named(cloud, options, saying):
    cloud.refuse(INFO, saying, **options)


def test_no_region_and_no_boto3_are_named(cloud, monkeypatch):
    monkeypatch.delenv("AWS_DEFAULT_REGION")
    cloud.refuse(INFO, "No AWS region", profile="")
    monkeypatch.setattr(session, "boto3", None)
    cloud.refuse(INFO, re.escape("pip install --upgrade boto3"))
