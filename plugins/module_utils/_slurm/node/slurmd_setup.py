"""Reads the node's own side: slurmd's unit, its options and its files."""

from __future__ import annotations

import contextlib
import glob
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ..._host import envfile, system, systemd
from ..._host.errors import FleetError, Refusal
from ..._host.host import Host
from .. import conf
from ..client import installation
from ..controller import own_files
from ..controller.controller_info import Controller, address
from ..gres import Card, Detection
from . import naming
from .cluster_config import ClusterConfig
from .options import TEMPORARY_REASON, Options
from .registration import Machine, Mode, RegistrationRequest

VARIABLE = "SLURMD_OPTIONS"


@dataclass(frozen=True)
class SlurmdSetup:
    host: Host
    # Slurm's name for the node.
    name: str
    slurmd: systemd.Service
    options_file: str
    options_text: str
    options: Options
    memory_mib: int
    config_file: str = installation.USUAL_CONFIG
    # Whether it is configless once the role has run.
    configless: bool = False
    # What --conf-server is to be set to.
    conf_server: str | None = None
    prefix: str = "/usr"

    def config_path(self, name: str) -> str:
        return conf.path_of(name, self.config_file)

    @property
    def keeps_config(self) -> bool:
        """Slurm's commands prefer a local slurm.conf even on a configless node, so one that is there is kept fresh."""
        return not self.configless or self.host.exists(self.config_file)

    @property
    def config_in_use(self) -> str:
        return installation.CACHED_CONFIG if self.configless else self.config_file

    def read_config(self, name: str) -> str:
        return conf.read(self.host, conf.path_of(name, self.config_in_use))

    @property
    def gres_file(self) -> str:
        return self.config_path("gres.conf")

    def plugin_folders(self, controller: Controller) -> list[str]:
        """Empty while Slurm is not installed."""
        stated = [folder for folder in controller.plugin_dir.split(":") if folder and self.host.which("slurmd")]
        return stated or installation.plugin_folders(self.host, self.prefix)

    def has_run(self, settings: Mapping[str, str]) -> bool:
        """Whether slurmd has ever started here."""
        spool = glob.escape(settings["SlurmdSpoolDir"]).replace("%n", "*").replace("%h", "*")
        return bool(self.host.glob(f"{spool}/*"))

    def with_options(self, options: Options) -> str:
        """The options file with these options; as it is, if it says the same in other words."""
        same = options == self.options and TEMPORARY_REASON not in self.options_text
        return self.options_text if same else envfile.assign(self.options_text, VARIABLE, str(options))

    def _layout(self) -> dict[str, str]:
        own_files.check_name(self.name)
        hostname = naming.short_hostname(self.host)
        alias = {"NodeHostname": hostname} if hostname != self.name else {}
        return {**alias, **cpu_layout(self.host)}

    def machine(
        self,
        cards: Sequence[Card],
        request: RegistrationRequest,
        read: conf.Reader | None = None,
        controller: Controller | None = None,
    ) -> Machine:
        """`read` gives the controller's files, where they have been fetched. Its partitions come from `controller`."""
        config = ClusterConfig.of(read or self.read_config, self.name, self.configless)
        config = replace(config, partitions=controller.rules) if controller else config
        text = config.gres if self.configless else conf.read(self.host, self.gres_file)
        whole = conf.flatten("gres.conf", self.read_config) if conf.includes(text) else None
        detects = "autodetect" in (whole or text).lower()
        return Machine(
            self.name,
            cards,
            self.memory_mib,
            self.options,
            text,
            gres_with_includes=whole,
            detection=installation.detection(self.host, self.prefix) if detects else Detection(),
            layout={} if request.mode is Mode.DYNAMIC else self._layout(),
            config=config,
            configless=self.configless,
            conf_server=self.conf_server,
        )

    def check_gres_is_own(self) -> None:
        folder = os.path.dirname(self.host.realpath(self.gres_file))
        kind = self.host.run("stat", "--file-system", "--format=%T", folder).out.strip()
        if kind.startswith(("nfs", "lustre", "gpfs", "ceph", "fhgfs", "smb", "cifs")):
            raise Refusal(
                f"{self.gres_file} needs a change, but it is on {kind}, where other nodes may share it. With "
                "slurm_node_registration: verify, the role prints the lines for you to add."
            )


def _options_source(host: Host, unit: systemd.Service, must_be_writable: bool) -> tuple[str, Options]:
    """Returns the last file that sets slurmd's options, and their value."""
    if not unit.exists:
        usual = "/etc/default/slurmd" if system.read(host).uses_apt else "/etc/sysconfig/slurmd"
        return usual, Options.parse(envfile.parse(host.peek(usual)).get(VARIABLE, ""))
    if unit.masked and must_be_writable:
        raise Refusal("Someone has masked slurmd. If that may end, run `systemctl unmask slurmd`.")
    start = systemd.next_start(host, unit)
    if f"${VARIABLE}" not in start.command or not start.environment_files:
        if must_be_writable:
            raise Refusal(f"slurmd's unit must pass ${VARIABLE} from an EnvironmentFile; see `systemctl cat slurmd`.")
        return unit.unit_file, Options.of(start.argv[1:])
    existing = [path for path in start.environment_files if host.exists(path)]
    return (existing or start.environment_files)[-1], Options.parse(start.environment.get(VARIABLE, ""))


def _name(
    host: Host, request: RegistrationRequest, options: Options, ask_slurm: bool, controller: Controller | None
) -> str:
    def lookup(hostname: str) -> Sequence[str]:
        # A slurm.conf that Slurm cannot read is about to be replaced, or is reported by the next command.
        with contextlib.suppress(FleetError):
            if ask_slurm:
                return naming.ask_slurm(host, hostname)
        return controller.nodes_on(hostname) if controller else ()

    return naming.node_name(host, options, lookup, joins_dynamically=request.mode is Mode.DYNAMIC)


def read(host: Host, request: RegistrationRequest, controller: Controller | None = None) -> SlurmdSetup:
    # Questions time out while slurmctld reads its config.
    host.slurm_attempts = 6
    unit = systemd.service(host, "slurmd")
    found, verifies = installation.adopt(host, unit), request.mode is Mode.VERIFY
    path, options = _options_source(host, unit, must_be_writable=not verifies)
    # With neither the option nor a file, slurmd has found its controller in DNS.
    by_dns = host.exists(installation.CACHED_CONFIG) and not host.exists(found.config_file)
    is_configless = options.configless or bool(found.conf_server) or by_dns
    configless = is_configless if request.configless is None or verifies else request.configless
    server = "{}:{}".format(*address(controller.settings)) if controller and configless and not is_configless else None
    if configless and not is_configless and not server:
        raise Refusal("A node becomes configless only while Ansible can reach its controller.")
    memory = int(re.findall(r"MemTotal:\s+([0-9]+)", host.peek("/proc/meminfo"))[0]) // 1024
    text = conf.read(host, path).removeprefix(conf.BOM)
    has_config = host.exists(installation.CACHED_CONFIG if is_configless else found.config_file)
    # A slurmd that is yet to start will read the controller's lines, and not those that are here now.
    name = _name(host, request, options, has_config and (unit.active or not controller), controller)
    return SlurmdSetup(
        host, name, unit, path, text, options, memory, found.config_file, configless, server, found.prefix
    )


def cpu_layout(host: Host) -> dict[str, str]:
    """For a NodeName line. Not from `slurmd -C`, which from 24.11 probes the GPUs and can crash there."""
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
