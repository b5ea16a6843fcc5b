"""The name that Slurm has for this host, which need not be its host name."""

from __future__ import annotations

import contextlib
import socket
from collections.abc import Callable, Iterator, Mapping, Sequence

from ..._host.host import Host, once
from .. import conf, hostlist
from ..client import slurm_cli
from .options import Options

LOCALHOST = "localhost"
# The nodes whose NodeHostname is the given one, in the order of slurm.conf.
Lookup = Callable[[str], Sequence[str]]


def short_hostname(host: Host) -> str:
    return host.name.partition(".")[0]


def _hostnames(host: Host) -> Iterator[str]:
    """In the order that slurmd tries them. DNS is asked only if the host's own name is in no line."""
    full = host.name
    yield from dict.fromkeys([short_hostname(host), full])
    with contextlib.suppress(OSError, UnicodeError):
        canonical, aliases, _addresses = socket.gethostbyname_ex(full)
        yield from (name for name in (canonical, *aliases) if name not in (short_hostname(host), full))
    yield LOCALHOST


@once
def ask_slurm(host: Host, hostname: str) -> list[str]:
    # Without the argument, scontrol prints nothing where only the full name or localhost matches.
    argv = ("scontrol", "show", "aliases", hostname)
    return list(host.confirmed(lambda: dict.fromkeys(slurm_cli.lines(host, *argv).split())))


def names(host: Host, lookup: Lookup) -> Sequence[str]:
    """The static nodes that slurm.conf puts on this host. slurmd takes the first."""
    return next(filter(None, map(lookup, _hostnames(host))), ())


def node_name(host: Host, options: Options, lookup: Lookup, joins_dynamically: bool = False) -> str:
    if options.node_name:
        return options.node_name
    if not options.dynamic and (static := names(host, lookup)):
        return static[0]
    # slurmd -Z does not cut the domain off.
    return host.name if options.dynamic or joins_dynamically else short_hostname(host)


def host_lines(config: str) -> list[dict[str, str]]:
    """What slurm.conf says of the nodes whose name is not that of their host."""
    return [
        {key: line[key] for key in ("nodename", "nodehostname", "nodeaddr") if key in line}
        for line in conf.records(config, "nodename")
        if line.get("nodehostname", line["nodename"]) != line["nodename"] or line["nodename"] == LOCALHOST
    ]


def _is_this_host(address: str) -> bool:
    with contextlib.suppress(OSError, UnicodeError):
        family, kind, *_rest, resolved = socket.getaddrinfo(address, 0, type=socket.SOCK_DGRAM)[0]
        with socket.socket(family, kind) as probe:
            probe.bind(resolved)
            return True
    return False


def _column(text: str, count: int) -> list[str]:
    """One value for each node of a line. Unlike names, these may repeat."""
    values = [name for item in hostlist.items(text) for name in hostlist.expand(item)]
    return values * count if len(values) == 1 else values


def in_lines(lines: Sequence[Mapping[str, str]], static_nodes: str, controller_address: str) -> Lookup:
    """For a host that has no Slurm to ask yet, or not the controller's config."""

    def lookup(hostname: str) -> list[str]:
        plain, found = set(hostlist.expand(static_nodes)), []
        for line in lines:
            nodes = hostlist.expand(line["nodename"])
            plain -= set(nodes)
            hosts = _column(line.get("nodehostname", line["nodename"]), len(nodes))
            for at, node in enumerate(nodes):
                if hosts[at : at + 1] == [hostname] and (hostname != LOCALHOST or is_ours(line, at, len(nodes))):
                    found.append(node)
        return [hostname, *found] if hostname in plain else found

    def is_ours(line: Mapping[str, str], at: int, count: int) -> bool:
        """Every host is localhost, so the address at which slurmctld looks for the node decides."""
        # An IPv6 address is no host list.
        stated = line.get("nodeaddr", LOCALHOST)
        address = stated if ":" in stated else _column(stated, count)[at]
        is_loopback = address in (LOCALHOST, "::1") or address.startswith("127.")
        return _is_this_host(controller_address if is_loopback else address)

    return lookup
