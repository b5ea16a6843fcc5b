"""The driver's modules in the kernel, with all that depend on them, and unloading them."""

from __future__ import annotations

from ..._host.commands import wait_for
from ..._host.host import Host

OWN = ("nvidia", "nvidia_uvm", "nvidia_modeset", "nvidia_drm", "nvidia_peermem", "nvidia_vgpu_vfio")
# These may reach the driver's symbols at run time, and then are not among its holders.
ADD_ONS = ("nvidia_fs", "gdrdrv", "efa_nv_peermem", "nv_peer_mem")
UNLOAD_SECONDS, RELEASE_SECONDS = 60, 10


def _holders(host: Host, module: str) -> list[str]:
    return sorted(holder.name for holder in host.path(f"/sys/module/{module}/holders").glob("*"))


def stack(host: Host) -> list[str]:
    """In the order of unloading: each module comes before those that it uses, and nvidia last."""

    def above(module: str) -> list[str]:
        return [*(each for holder in _holders(host, module) for each in above(holder)), module]

    loaded = [name for name in (*ADD_ONS, "nvidia") if host.exists(f"/sys/module/{name}")]
    return list(dict.fromkeys(each for name in loaded for each in above(name)))


def stuck(host: Host) -> str | None:
    going = [name for name in stack(host) if host.peek(f"/sys/module/{name}/initstate") == "going"]
    return f"{going[0]} is stuck unloading" if going else None


def in_use(host: Host) -> list[str]:
    """The modules that have other users than the modules that depend on them."""
    counts = {name: host.peek(f"/sys/module/{name}/refcnt") for name in stack(host)}
    return [name for name, count in counts.items() if count.isdigit() and int(count) > len(_holders(host, name))]


def _remove_all(host: Host) -> str | None:
    for module in stack(host):
        if cause := stuck(host):
            return cause
        # Not modprobe, since the module's file may be gone. Never by force, which has frozen hosts.
        done = host.run("rmmod", module, timeout=UNLOAD_SECONDS)
        if not done.ok:
            return stuck(host) or f"{module} does not unload ({done.said})"
    return None


def unload(host: Host) -> str | None:
    """Returns why only a reboot will do, if so. A short-lived program gets time to close the GPU."""
    return _remove_all(host) and (stuck(host) or wait_for(lambda: _remove_all(host), RELEASE_SECONDS, interval=2))
