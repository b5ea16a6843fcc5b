"""Says what a stopped fleet goes on costing."""

from __future__ import annotations

import re
from contextlib import suppress

from .._aws.session import Aws, AwsError
from .._aws.stacks import Stack
from .._capacity import purchase, reservations
from .._host import times
from .._host.errors import FleetError
from . import stack


def idle_warnings(aws: Aws, cluster: Stack) -> list[str]:
    """Never fails, since a role that may only start and stop the fleet cannot read these."""
    try:
        # Searched as text, since stopping a fleet needs no YAML library.
        text = re.sub(r"(?m)(^|\s)#.*", "", stack.config_text(aws, cluster) or "")
        ids = set(re.findall(r"\bcr-[0-9a-f]+\b", text))
        named = [found for found in reservations.list_all(aws) if found.id in ids] if ids else []
    except AwsError as error:
        return [
            f"Whether {cluster.name} has reserved nodes, which are paid for while it is stopped, is unknown. {error}"
        ]
    warnings = []
    for found in (each for each in named if each.seconds_left != 0):
        cost = ""
        with suppress(FleetError):
            cost = purchase.cost_of_time_left(aws, found) if found.is_block else ""
        warnings.append(
            f"The stopped fleet leaves the {'block' if found.is_block else 'reservation'} {found.label} idle. It is "
            f"paid for all the same, until {times.iso(found.end) or 'it is cancelled'}.{cost}"
        )
    return warnings
