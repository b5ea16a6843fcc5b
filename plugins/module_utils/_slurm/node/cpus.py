"""The CPU layout of a NodeName line. Not from `slurmd -C`, which from 24.11 probes the GPUs and can crash there."""

from __future__ import annotations

from ..._host.host import Host


def layout(host: Host) -> dict[str, str]:
    # A CPU that is offline has no topology.
    threads = [
        (host.peek(path.with_name("physical_package_id")), host.peek(path))
        for path in host.path("/sys/devices/system/cpu").glob("cpu[0-9]*/topology/thread_siblings_list")
    ]
    sockets, cores = len({socket for socket, _siblings in threads}), len(set(threads))
    if not threads:
        return {}
    if cores % sockets or len(threads) % cores:
        return {"CPUs": str(len(threads))}
    counts = {"CPUs": len(threads), "Sockets": sockets, "CoresPerSocket": cores // sockets}
    return {key: str(count) for key, count in {**counts, "ThreadsPerCore": len(threads) // cores}.items()}
