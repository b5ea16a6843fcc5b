"""What the cluster's config files say of one node."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from .. import conf
from ..controller import own_files
from . import membership
from .membership import Rule


def _own_lines(main: str, own: str, read: conf.Reader, node: str) -> list[str]:
    return own_files.lines_by_node(read(own)).get(node, []) if conf.reaches(main, own, read) else []


@dataclass(frozen=True)
class ClusterConfig:
    partitions: Mapping[str, Rule] = field(default_factory=dict)
    # The node's NodeName line is in our file.
    own_line: bool = False
    # For a configless node: the site's part of the controller's gres.conf, and the node's lines in ours.
    site_gres: str = ""
    own_gres: Sequence[str] = ()

    @classmethod
    def of(cls, read: conf.Reader, node: str, configless: bool) -> ClusterConfig:
        config = conf.flatten("slurm.conf", read)
        own_line = bool(_own_lines("slurm.conf", own_files.NODES, read, node))
        if not configless:
            return cls(membership.rules(config), own_line)
        site_gres = conf.flatten("gres.conf", read, [own_files.GRES])
        own_gres = _own_lines("gres.conf", own_files.GRES, read, node)
        return cls(membership.rules(config), own_line, site_gres, own_gres)

    @property
    def gres(self) -> str:
        return self.site_gres + "".join(f"{line}\n" for line in self.own_gres)
