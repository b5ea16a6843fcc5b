"""How many copies of a task fit, counted as ECS counts. Asks AWS nothing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from .._host import wording
from .._host.errors import Refusal
from .agent_request import DEFAULT_RUNTIME
from .task_definition import Needs

MAX_COUNT = 10_000
AGENT_PORTS = frozenset(f"tcp/{port}" for port in (22, 2375, 2376, 51678, 51679))
# Linux's usual range, 32768 to 60999.
EPHEMERAL_PORTS = 28232
RESOURCES = ("cpu", "memory", "gpu", "gpu_memory", "ports", "network_interfaces")
SHARE_ADVICE = (
    "A GPU requirement with a value takes whole GPUs. To share one, either use gpu_sharing mps and ask for "
    "sharingStrategy.nvidiaMps.memory in place of the value, or use gpu_sharing default_runtime, remove the "
    "requirement, and set NVIDIA_VISIBLE_DEVICES=all in the container."
)


@dataclass(frozen=True)
class HostResources:
    """What is free on it."""

    cpu: int
    memory_mib: int
    gpus: int = 0
    all_gpus_free: bool = True
    # For each GPU that MPS tasks may use.
    gpu_memory_mib: tuple[int, ...] = ()
    gpu_fraction: float = 1
    ports_taken: frozenset[str] = AGENT_PORTS
    name: str | None = None
    # For awsvpc tasks. None is not counted.
    network_interfaces: int | None = None


def limits(needs: Needs, host: HostResources) -> dict[str, int]:
    """The copies that each resource would allow, of those that the task uses."""
    found = {"memory": host.memory_mib // needs.memory_mib}
    if needs.cpu:
        found["cpu"] = host.cpu // needs.cpu
    if needs.all_gpus:
        found["gpu"] = int(bool(host.gpus) and host.all_gpus_free)
    elif needs.gpus:
        found["gpu"] = host.gpus // needs.gpus if needs.largest_fraction <= host.gpu_fraction else 0
    if needs.gpu_memory_mib:
        found["gpu_memory"] = sum(free // needs.gpu_memory_mib for free in host.gpu_memory_mib)
    if needs.ports:
        found["ports"] = int(not needs.ports & host.ports_taken)
    if needs.dynamic_ports:
        found["ports"] = min(found.get("ports", MAX_COUNT), EPHEMERAL_PORTS // needs.dynamic_ports)
    if needs.network_interface and host.network_interfaces is not None:
        found["network_interfaces"] = host.network_interfaces
    return found


def copies(needs: Needs, host: HostResources) -> int:
    return max(0, min(limits(needs, host).values()))


def limited_by(needs: Needs, hosts: Sequence[HostResources]) -> list[str]:
    binding = {
        name for host in hosts for name, allowed in limits(needs, host).items() if allowed <= copies(needs, host)
    }
    return [name for name in RESOURCES if name in binding]


def _largest_gpu_share(free_mib: Sequence[int], count: int) -> int:
    """The largest size of which the GPUs hold `count` between them."""
    low, high = 0, max(free_mib, default=0)
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if sum(free // middle for free in free_mib) >= count else (low, middle - 1)
    return low


def largest_size(needs: Needs, hosts: Sequence[HostResources], count: int) -> dict[str, int]:
    """A size at which `count` copies fit, each put on the host where the task would have to shrink least."""

    def room(host: HostResources) -> float:
        ratios = [host.memory_mib / needs.memory_mib, *([host.cpu / needs.cpu] if needs.cpu else [])]
        ratios += [allowed for name, allowed in limits(needs, host).items() if name not in ("cpu", "memory")]
        return min(ratios)

    rooms, placed = [room(host) for host in hosts], [0] * len(hosts)
    for _copy in range(count if hosts else 0):
        placed[max(range(len(hosts)), key=lambda at: rooms[at] / (placed[at] + 1))] += 1
    used = [(host, number) for host, number in zip(hosts, placed) if number]
    return {
        "count": count,
        "cpu": min((host.cpu // number for host, number in used), default=0),
        "memory_mib": min((host.memory_mib // number for host, number in used), default=0),
        "gpus": min((host.gpus // number for host, number in used), default=0),
        "gpu_memory_mib": min((_largest_gpu_share(host.gpu_memory_mib, number) for host, number in used), default=0),
    }


def shortfalls(needs: Needs, hosts: Sequence[HostResources], count: int) -> list[str]:
    size, fit = largest_size(needs, hosts, count), f"For {count} to fit," if count > 1 else "To fit,"
    advice = [
        f"{fit} it may take at most {size[key]} {unit}; it takes {taken}."
        for key, taken, unit in (
            ("cpu", needs.cpu, "CPU units"),
            ("memory_mib", needs.memory_mib, "MiB of memory"),
            ("gpu_memory_mib", needs.gpu_memory_mib, "MiB of GPU memory"),
        )
        if taken > size[key] and (key != "gpu_memory_mib" or size[key])
    ]
    if needs.gpu_memory_mib and not size["gpu_memory_mib"]:
        advice.append(
            "No GPU here takes MPS tasks: that needs gpu_sharing mps, and a whole GPU with no dedicated task."
        )
    if needs.gpus > size["gpus"] or (needs.all_gpus and count > 1):
        has_gpu = any(host.gpus or not host.all_gpus_free for host in hosts)
        advice.append(SHARE_ADVICE if has_gpu else "There is no GPU here.")
    if all(needs.largest_fraction > host.gpu_fraction for host in hosts):
        advice.append(f"It asks for {needs.largest_fraction:g} of a GPU, and this type has a smaller slice.")
    binding = limited_by(needs, hosts)
    if "ports" in binding and needs.ports:
        advice.append(
            f"A fixed host port ({wording.some(sorted(needs.ports))}) serves one task. Use hostPort 0, or awsvpc."
        )
    elif "ports" in binding:
        advice.append(
            f"Its containerPortRange takes {needs.dynamic_ports} of a host's {EPHEMERAL_PORTS} ephemeral ports. "
            "Use a smaller range, or awsvpc."
        )
    if "network_interfaces" in binding:
        advice.append(
            "Each awsvpc task takes one of the instance's network interfaces. Use bridge mode or a larger type, "
            "or enable awsvpcTrunking if the type supports it."
        )
    return advice


def answer(needs: Needs, hosts: Sequence[HostResources], sharing: str | None, wanted: int | None) -> dict[str, object]:
    """Without a wanted count, the advice is about one more than fits."""
    if wanted is not None and not 1 <= wanted <= MAX_COUNT:
        raise Refusal(f"count must be 1 to {MAX_COUNT}.")
    total = sum(copies(needs, host) for host in hosts)
    count = wanted or min(total + 1, MAX_COUNT)
    advice = shortfalls(needs, hosts, count) if hosts and count > total else []
    if not hosts:
        advice.append("The cluster has no active instance. To ask about the ones it would start, give instance_type.")
    if sharing == DEFAULT_RUNTIME and not needs.names_a_gpu:
        advice.append(
            "ECS does not count GPUs or their memory for this task. It needs NVIDIA_VISIBLE_DEVICES to see one."
        )
    if needs.largest_fraction and any(host.gpu_fraction == 1 for host in hosts):
        advice.append("A fraction does not split a whole GPU: it is counted as one here.")
    if needs.network_interface and any(host.network_interfaces is None for host in hosts):
        advice.append("Each awsvpc task also takes a network interface, which is not counted here.")
    return {
        "task_count": total,
        "fits": total >= (wanted or 1),
        "limited_by": limited_by(needs, hosts),
        "task": {
            "cpu": needs.cpu,
            "memory_mib": needs.memory_mib,
            "gpus": "ALL" if needs.all_gpus else needs.gpus,
            "gpu_memory_mib": needs.gpu_memory_mib,
            "ports": sorted(needs.ports),
        },
        "largest_size": largest_size(needs, hosts, count),
        "advice": [*advice, *needs.notes],
        "hosts": [
            {
                "name": host.name,
                "cpu": host.cpu,
                "memory_mib": host.memory_mib,
                "gpus": host.gpus,
                "task_count": copies(needs, host),
                "limited_by": limited_by(needs, [host]),
            }
            for host in hosts
        ],
    }
