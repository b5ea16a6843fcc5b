"""What EC2 says of an instance type."""

from __future__ import annotations

from dataclasses import dataclass

from .._host.errors import Refusal
from .session import Aws


@dataclass(frozen=True)
class InstanceType:
    name: str
    vcpus: int
    memory_mib: int
    gpus: int
    gpu_memory_mib: int = 0
    # Below 1 on the types that get a slice of a GPU.
    gpu_fraction: float = 1
    architecture: str = "x86_64"
    efa: bool = False
    usage_classes: tuple[str, ...] = ()


def describe(aws: Aws, name: str) -> InstanceType:
    for found in aws.items("ec2:DescribeInstanceTypes", "InstanceTypes", InstanceTypes=[name]):
        gpus = found.get("GpuInfo", {}).get("Gpus", ())
        return InstanceType(
            name,
            found["VCpuInfo"]["DefaultVCpus"],
            found["MemoryInfo"]["SizeInMiB"],
            # A slice has the Count 0.
            gpus=sum(gpu.get("Count") or gpu.get("LogicalGpuCount", 0) for gpu in gpus),
            gpu_memory_mib=min((gpu.get("MemoryInfo", {}).get("SizeInMiB", 0) for gpu in gpus), default=0),
            gpu_fraction=min((gpu.get("GpuPartitionSize") or 1 for gpu in gpus), default=1),
            architecture=found["ProcessorInfo"]["SupportedArchitectures"][-1],
            efa=found.get("NetworkInfo", {}).get("EfaSupported", False),
            usage_classes=tuple(found.get("SupportedUsageClasses", ())),
        )
    raise Refusal(f"EC2 has no instance type {name} in {aws.region}.")
