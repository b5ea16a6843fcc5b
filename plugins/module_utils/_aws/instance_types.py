"""What EC2 says of an instance type."""

from __future__ import annotations

from dataclasses import dataclass

from .._host.errors import Refusal
from .session import Aws, Reply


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
    # Of its default network card.
    network_interfaces: int = 0


def describe(aws: Aws, name: str) -> InstanceType:
    for found in aws.items("ec2:DescribeInstanceTypes", "InstanceTypes", InstanceTypes=[name]):
        gpus = found.get("GpuInfo", {}).get("Gpus", ())
        network = found.get("NetworkInfo", {})
        cards: dict[int, Reply] = {card["NetworkCardIndex"]: card for card in network.get("NetworkCards", ())}
        default_card = cards.get(network.get("DefaultNetworkCardIndex")) or network
        return InstanceType(
            name,
            found["VCpuInfo"]["DefaultVCpus"],
            found["MemoryInfo"]["SizeInMiB"],
            # A slice has the Count 0.
            gpus=sum(gpu.get("Count") or gpu.get("LogicalGpuCount", 0) for gpu in gpus),
            gpu_memory_mib=min((gpu.get("MemoryInfo", {}).get("SizeInMiB", 0) for gpu in gpus), default=0),
            gpu_fraction=min((gpu.get("GpuPartitionSize") or 1 for gpu in gpus), default=1),
            architecture=found["ProcessorInfo"]["SupportedArchitectures"][-1],
            efa=network.get("EfaSupported", False),
            usage_classes=tuple(found.get("SupportedUsageClasses", ())),
            network_interfaces=default_card.get("MaximumNetworkInterfaces", 0),
        )
    raise Refusal(f"EC2 has no instance type {name} in {aws.region}.")
