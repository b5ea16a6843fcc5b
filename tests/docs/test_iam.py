import json
import re
from fnmatch import fnmatchcase

import cfnlint.api
import pytest
from cfnlint.schema import PROVIDER_SCHEMA_MANAGER

from ansible_collections.gpufleet.cluster.plugins.module_utils._ecs import services, template
from lab.settings import CHECKOUT
from tests.support import iam
from tests.support.on_cloud import documented_actions

SECTIONS = dict(re.findall(r"(?ms)^## (.*?)\n(.*?)(?=^## |\Z)", (CHECKOUT / "docs/iam.md").read_text()))
POLICIES = {
    title: json.loads(block) for title, text in SECTIONS.items() for block in re.findall(r"(?s)```json(.*?)```", text)
}
MODULES = {title: found for title, text in SECTIONS.items() if (found := re.findall(r"(?m)^\| `(\w+)`", text))}
MANAGED_POLICY_CHARACTERS = 6144
DESIGN = template.Design(
    "inference", "g4dn.xlarge", "al2023", "ami-0", "/dev/xvda", 100, 0, 1, "", 7, [services.sample(None)], zones=["a"]
)
STACK = template.render(DESIGN)["Resources"]
# What the resource schemas list for features that the stack does not use, or for properties that it never changes.
UNUSED = """
cloudwatch:* elasticloadbalancing:* firehose:* kms:* managed-fleets:* s3:* ssm:* vpc-lattice:*
autoscaling:*LoadBalancer* autoscaling:*TrafficSources autoscaling:*MetricsCollection autoscaling:*InstanceRefresh
autoscaling:*NotificationConfiguration ec2:Get* ec2:*VpnGateway ec2:*SubnetCidrBlock ec2:*SecurityGroupIngress
ec2:*SecurityGroupAttribute ec2:*RuleDescriptions* ec2:CreateVpcEncryptionControl ec2:ModifyVpcTenancy
ecs:PutAccountSetting* ecs:UpdateClusterSettings iam:Update* iam:*PermissionsBoundary
logs:*KmsKey logs:Put*ProtectionPolicy logs:Delete*Policy logs:PutIndexPolicy logs:PutResourcePolicy
logs:CreateLogDelivery logs:PutBearerTokenAuthentication logs:PutLogGroupDeletionProtection
"""


@pytest.mark.parametrize("title", POLICIES)
def test_a_policy_agrees_with_the_authorization_reference(title):
    assert iam.problems(POLICIES[title]) == []


def test_the_policies_can_be_pasted():
    resources = {
        f"Policy{number}": {"Type": "AWS::IAM::ManagedPolicy", "Properties": {"PolicyDocument": policy}}
        for number, policy in enumerate(POLICIES.values())
    }
    assert [str(each) for each in cfnlint.api.lint(json.dumps({"Resources": resources}), regions=["us-east-1"])] == []
    assert max(len(json.dumps(each).replace(" ", "")) for each in POLICIES.values()) <= MANAGED_POLICY_CHARACTERS


@pytest.mark.parametrize("title", MODULES)
def test_a_policy_allows_what_its_modules_need_and_no_more(title):
    needed = {action for module in MODULES[title] for action in documented_actions(module)}
    assert iam.actions_in(POLICIES[title]) == needed - {"sts:GetCallerIdentity"}


def test_cloudformation_may_make_change_and_delete_what_the_stack_holds():
    patterns = [*iam.actions_in(POLICIES["What CloudFormation needs for an ECS cluster"]), *UNUSED.split()]
    needed = {
        action
        for resource in STACK.values()
        for verb, handler in PROVIDER_SCHEMA_MANAGER.get_resource_schema("us-east-1", resource["Type"])
        .schema["handlers"]
        .items()
        if verb != "list"
        for action in handler["permissions"]
    }
    assert "ecs:CreateService" in needed
    assert sorted(action for action in needed if not any(fnmatchcase(action, each) for each in patterns)) == []


CLUSTER = "arn:aws:ecs:us-east-1:111122223333:cluster/a"
IN_CLUSTER = {"Resource": "*", "Condition": {"ArnEquals": {"ecs:cluster": CLUSTER}}}


@pytest.mark.parametrize(
    ("statement", "said"),
    [
        ({"Action": "ecs:ListContainerInstances", **IN_CLUSTER}, "has no key ecs:cluster"),
        ({"Action": "ecs:DescribeClusters", **IN_CLUSTER}, "has no key ecs:cluster"),
        ({"Action": "ecs:DeregisterContainerInstance", **IN_CLUSTER}, "has no key ecs:cluster"),
        ({"Action": "ecs:ListInstances", "Resource": "*"}, "there is no action"),
        ({"Action": "esc:ListTasks", "Resource": "*"}, "there is no action"),
        ({"Action": ["ecs:DescribeClusters", "ecs:DescribeTasks"], "Resource": CLUSTER}, "needs the resource task"),
        ({"Action": ["ecs:DescribeClusters", "ec2:DescribeImages"], "Resource": CLUSTER}, "needs the resource *"),
        ({"Action": "ecs:DescribeClusters", "Resource": [CLUSTER, CLUSTER.replace("r/", "rs/")]}, "no action takes"),
    ],
)
def test_a_made_up_mistake_is_found(statement, said):
    (found,) = iam.problems({"Statement": [statement]})
    assert said in found
