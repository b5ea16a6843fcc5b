"""What EC2 says of an instance type."""

from __future__ import annotations

from dataclasses import dataclass

from .._aws.session import Aws
from .._host.errors import Refusal


@dataclass(frozen=True)
class InstanceType:
    gpus: int
    efa: bool
    usage_classes: tuple[str, ...]


def describe(aws: Aws, name: str) -> InstanceType:
    for found in aws.items("ec2:DescribeInstanceTypes", "InstanceTypes", InstanceTypes=[name]):
        return InstanceType(
            gpus=sum(gpu.get("Count", 0) for gpu in found.get("GpuInfo", {}).get("Gpus", ())),
            efa=found.get("NetworkInfo", {}).get("EfaSupported", False),
            usage_classes=tuple(found.get("SupportedUsageClasses", ())),
        )
    raise Refusal(f"EC2 has no instance type {name} in {aws.region}.")
