"""The CloudFormation template of a GPU cluster."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from . import services
from .services import Service

Json = dict[str, Any]
FORMAT = 1


@dataclass(frozen=True)
class Design:
    name: str
    instance_type: str
    # As it was asked for, and what that was resolved to.
    image: str
    image_id: str
    root_device: str
    disk_gib: int
    min_size: int
    max_size: int
    user_data: str
    log_retention_days: int
    services: Sequence[Service]
    # The user's subnets and their VPC, or else the two zones of a new one.
    subnets: Sequence[str] = ()
    vpc: str | None = None
    zones: Sequence[str] = ()
    reservation_id: str | None = None
    reservation_zone: str | None = None
    on_block: bool = False


def _ref(name: str) -> Json:
    return {"Ref": name}


def _resource(kind: str, depends_on: Sequence[str] = (), **properties: Any) -> Json:
    return {"Type": f"AWS::{kind}", **({"DependsOn": list(depends_on)} if depends_on else {}), "Properties": properties}


def _network(zones: Sequence[str]) -> Json:
    """Public subnets, since NAT gateways are billed while the cluster is idle. Nothing may connect inward."""
    vpc, routes = _ref("Vpc"), _ref("Routes")
    made = {
        "Vpc": _resource("EC2::VPC", CidrBlock="10.0.0.0/16", EnableDnsSupport=True, EnableDnsHostnames=True),
        "Gateway": _resource("EC2::InternetGateway"),
        "GatewayAttachment": _resource("EC2::VPCGatewayAttachment", VpcId=vpc, InternetGatewayId=_ref("Gateway")),
        "Routes": _resource("EC2::RouteTable", VpcId=vpc),
        "WayOut": _resource(
            "EC2::Route",
            ["GatewayAttachment"],
            RouteTableId=routes,
            DestinationCidrBlock="0.0.0.0/0",
            GatewayId=_ref("Gateway"),
        ),
    }
    for number, zone in enumerate(zones):
        block = f"10.0.{number * 64}.0/18"
        made[f"Subnet{number}"] = _resource(
            "EC2::Subnet", VpcId=vpc, AvailabilityZone=zone, CidrBlock=block, MapPublicIpOnLaunch=True
        )
        made[f"Subnet{number}Routes"] = _resource(
            "EC2::SubnetRouteTableAssociation", SubnetId=_ref(f"Subnet{number}"), RouteTableId=routes
        )
    return made


def _subnets(design: Design) -> list[Any]:
    own = [
        _ref(f"Subnet{number}") for number, zone in enumerate(design.zones) if design.reservation_zone in (None, zone)
    ]
    return list(design.subnets) or own


def _launch_data(design: Design) -> Json:
    disk = {"VolumeSize": design.disk_gib, "VolumeType": "gp3", "Encrypted": True, "DeleteOnTermination": True}
    data: Json = {
        "ImageId": design.image_id,
        "InstanceType": design.instance_type,
        "IamInstanceProfile": {"Arn": {"Fn::GetAtt": ["InstanceProfile", "Arn"]}},
        "SecurityGroupIds": [{"Fn::GetAtt": ["SecurityGroup", "GroupId"]}],
        # One hop keeps the instance's role from tasks on the bridge network.
        "MetadataOptions": {"HttpEndpoint": "enabled", "HttpTokens": "required", "HttpPutResponseHopLimit": 1},
        "BlockDeviceMappings": [{"DeviceName": design.root_device, "Ebs": disk}],
        "UserData": {"Fn::Base64": design.user_data},
    }
    if design.reservation_id:
        target = {"CapacityReservationId": design.reservation_id}
        data["CapacityReservationSpecification"] = {"CapacityReservationTarget": target}
    if design.on_block:
        data["InstanceMarketOptions"] = {"MarketType": "capacity-block"}
    return data


def _instances(design: Design) -> Json:
    trust = {"Effect": "Allow", "Principal": {"Service": "ec2.amazonaws.com"}, "Action": "sts:AssumeRole"}
    policy = {"Fn::Sub": "arn:${AWS::Partition}:iam::aws:policy/service-role/AmazonEC2ContainerServiceforEC2Role"}
    # The health check needs it to keep self-drains to a fifth of the cluster.
    count = {"Effect": "Allow", "Action": "ecs:ListContainerInstances", "Resource": {"Fn::GetAtt": ["Cluster", "Arn"]}}
    routes = ["WayOut", *(f"Subnet{number}Routes" for number in range(len(design.zones)))] if design.zones else []
    # No DesiredCapacity: that is ECS's to set. The instances go before the cluster and their way out.
    group = _resource(
        "AutoScaling::AutoScalingGroup",
        ["Cluster", *routes],
        MinSize=str(design.min_size),
        MaxSize=str(design.max_size),
        VPCZoneIdentifier=_subnets(design),
        LaunchTemplate={
            "LaunchTemplateId": _ref("LaunchTemplate"),
            "Version": {"Fn::GetAtt": ["LaunchTemplate", "LatestVersionNumber"]},
        },
        NewInstancesProtectedFromScaleIn=True,
        Tags=[
            {"Key": key, "Value": value, "PropagateAtLaunch": True}
            for key, value in (("Name", design.name), ("AmazonECSManaged", ""))
        ],
    )
    suspended = ["HealthCheck", "ReplaceUnhealthy", "AZRebalance", "AlarmNotification", "ScheduledActions"]
    rolling = {
        "MaxBatchSize": 1,
        "MinInstancesInService": min(design.min_size, design.max_size - 1),
        "PauseTime": "PT3M",
        "SuspendProcesses": suspended,
    }
    return {
        "InstanceRole": _resource(
            "IAM::Role",
            AssumeRolePolicyDocument={"Version": "2012-10-17", "Statement": [trust]},
            ManagedPolicyArns=[policy],
            Policies=[{"PolicyName": "CountDrains", "PolicyDocument": {"Version": "2012-10-17", "Statement": [count]}}],
        ),
        "InstanceProfile": _resource("IAM::InstanceProfile", Roles=[_ref("InstanceRole")]),
        "SecurityGroup": _resource(
            "EC2::SecurityGroup", GroupDescription="No ingress", VpcId=design.vpc or _ref("Vpc")
        ),
        "LaunchTemplate": _resource("EC2::LaunchTemplate", LaunchTemplateData=_launch_data(design)),
        "Instances": {**group, "UpdatePolicy": {"AutoScalingRollingUpdate": rolling}},
    }


def _provider_name(design: Design) -> str:
    """A generated name would start with the stack's, and must not start with aws, ecs or fargate."""
    return f"gpu-{design.name}"


def _cluster(design: Design) -> Json:
    provider = {
        "AutoScalingGroupArn": _ref("Instances"),
        "ManagedScaling": {"Status": "ENABLED", "TargetCapacity": 100},
        "ManagedTerminationProtection": "ENABLED",
        "ManagedDraining": "ENABLED",
    }
    return {
        "Cluster": _resource("ECS::Cluster", ClusterName=design.name),
        "Logs": _resource(
            "Logs::LogGroup", LogGroupName=f"/ecs/{design.name}", RetentionInDays=design.log_retention_days
        ),
        "CapacityProvider": _resource(
            "ECS::CapacityProvider", Name=_provider_name(design), AutoScalingGroupProvider=provider
        ),
        "CapacityProviders": _resource(
            "ECS::ClusterCapacityProviderAssociations",
            Cluster=_ref("Cluster"),
            CapacityProviders=[_ref("CapacityProvider")],
            DefaultCapacityProviderStrategy=[{"CapacityProvider": _ref("CapacityProvider"), "Weight": 1}],
        ),
    }


def _service(design: Design, service: Service) -> Json:
    name, definition = services.logical_id(service), services.properties(service, design.name)
    own_address = {"Subnets": _subnets(design), "SecurityGroups": [{"Fn::GetAtt": ["SecurityGroup", "GroupId"]}]}
    network = {"NetworkConfiguration": {"AwsvpcConfiguration": own_address}}
    # With no instance to spare, a new task can start only once an old one has gone.
    deployment = {
        "MinimumHealthyPercent": 100 if service.has_room else 100 * (service.count - 1) // max(1, service.count),
        "MaximumPercent": 200,
        "DeploymentCircuitBreaker": {"Enable": True, "Rollback": True},
    }
    return {
        f"Task{name}": _resource("ECS::TaskDefinition", **definition),
        f"Service{name}": _resource(
            "ECS::Service",
            ["CapacityProviders"],
            ServiceName=service.name,
            Cluster=_ref("Cluster"),
            TaskDefinition=_ref(f"Task{name}"),
            DesiredCount=service.count,
            CapacityProviderStrategy=[{"CapacityProvider": _provider_name(design), "Weight": 1}],
            DeploymentConfiguration=deployment,
            PlacementStrategies=[{"Type": "binpack", "Field": "memory"}],
            **(network if definition.get("NetworkMode") == "awsvpc" else {}),
        ),
    }


def render(design: Design) -> Json:
    resources = {**(_network(design.zones) if design.zones else {}), **_instances(design), **_cluster(design)}
    for service in design.services:
        resources |= _service(design, service)
    # What a later run must keep. On a resource, since CloudFormation stores no change of the template's own Metadata.
    resources["Cluster"]["Metadata"] = {"image": design.image, "image_id": design.image_id, "zones": list(design.zones)}
    return {
        "AWSTemplateFormatVersion": "2010-09-09",
        "Description": "An ECS cluster of GPU instances, from gpufleet.cluster",
        "Metadata": {"gpufleet": {"format": FORMAT}},
        "Resources": resources,
        "Outputs": {"AutoScalingGroup": {"Value": _ref("Instances")}, "LogGroup": {"Value": _ref("Logs")}},
    }
