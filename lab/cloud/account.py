"""What an account has before its first cluster: a network, a key and an image, all in moto."""

from __future__ import annotations

from typing import Any

import boto3
from botocore.config import Config

from lab.settings import REGION

# Calls with this in their user agent meet no fault, and are not logged.
INTERNAL = "lab-internal"
BUCKET = "lab-clusters"
CONFIG = """\
# The lab's cluster.
Image:
  Os: ubuntu2204
  CustomAmi: {image}
HeadNode:
  InstanceType: c5.large
  Networking:
    SubnetId: {subnet_a}
  Ssh:
    KeyName: lab
Scheduling:
  Scheduler: slurm
  SlurmQueues:
    - Name: cpu  # for preparing data
      Networking:
        SubnetIds:
          - {subnet_a}
      ComputeResources:
        - Name: small
          InstanceType: c5.large
          MinCount: 1
          MaxCount: 2
"""


class Account:
    def __init__(self, url: str) -> None:
        def client(service: str) -> Any:
            return boto3.client(service, REGION, endpoint_url=url, config=Config(user_agent_extra=INTERNAL))

        self.ec2, self.s3, self.dynamodb = client("ec2"), client("s3"), client("dynamodb")
        vpc = self.ec2.create_vpc(CidrBlock="192.0.2.0/24")["Vpc"]["VpcId"]
        self.ec2.modify_vpc_attribute(VpcId=vpc, EnableDnsHostnames={"Value": True})
        self.ids = {
            f"subnet_{zone}": self.ec2.create_subnet(VpcId=vpc, CidrBlock=block, AvailabilityZone=REGION + zone)[
                "Subnet"
            ]["SubnetId"]
            for zone, block in (("a", "192.0.2.0/25"), ("b", "192.0.2.128/25"))
        }
        self.ec2.create_key_pair(KeyName="lab", KeyType="ed25519")
        wanted = [{"Name": "architecture", "Values": ["x86_64"]}, {"Name": "name", "Values": ["*ubuntu*"]}]
        self.ids["image"] = self.ec2.describe_images(Filters=wanted)["Images"][0]["ImageId"]
        self.s3.create_bucket(Bucket=BUCKET)
        self.s3.put_bucket_versioning(Bucket=BUCKET, VersioningConfiguration={"Status": "Enabled"})

    def launch(self, cluster: str, node_type: str, instance_type: str, more_tags: dict[str, str] | None = None) -> str:
        named = {"cluster-name": cluster, "node-type": node_type, **(more_tags or {})}
        tags = [{"Key": f"parallelcluster:{key}", "Value": value} for key, value in named.items()]
        launched = self.ec2.run_instances(
            ImageId=self.ids["image"],
            InstanceType=instance_type,
            SubnetId=self.ids["subnet_a"],
            MinCount=1,
            MaxCount=1,
            TagSpecifications=[{"ResourceType": "instance", "Tags": tags}],
        )
        return str(launched["Instances"][0]["InstanceId"])

    def store_config(self, cluster: str, text: str) -> dict[str, str]:
        """Returns the stack parameters that lead to it."""
        stored = self.s3.put_object(Bucket=BUCKET, Key=f"{cluster}/configs/cluster-config.yaml", Body=text.encode())
        place = {"ResourcesS3Bucket": BUCKET, "ArtifactS3RootDirectory": cluster, "ConfigVersion": stored["VersionId"]}
        return {**place, "Scheduler": "slurm", "ClusterUser": "ubuntu"}
