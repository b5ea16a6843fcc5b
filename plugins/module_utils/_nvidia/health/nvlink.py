"""The state of each GPU's NVLinks, which nvidia-smi's XML lacks."""

from __future__ import annotations

import re

from ..._host.host import Host

# Of SXM modules, by PCI id. Cut-down models leave some links unused, and are compared with each other.
EXPECTED = {
    # P100 and V100
    "10de:15f9": 4,
    **dict.fromkeys(("10de:1db1", "10de:1db5", "10de:1db8"), 6),
    # A100
    **dict.fromkeys(("10de:20b0", "10de:20b2"), 12),
    # H100, H200, B200 and GB200
    **dict.fromkeys(("10de:2330", "10de:2335", "10de:2901", "10de:2941"), 18),
}


def parse(text: str) -> dict[str, int]:
    """Active links by UUID. A GPU that does not say, as under MIG, is left out."""
    _before, *parts = re.split(r"(?m)^GPU [0-9]+: .*\(UUID: (\S+)\)", text)
    return {
        uuid: len(re.findall(r"Link [0-9]+: [0-9.]+ GB/s", said))
        for uuid, said in zip(parts[::2], parts[1::2])
        if re.search(r"Link [0-9]+: (?:[0-9.]+ GB/s|<inactive>)|all links are inactive", said, re.IGNORECASE)
    }


def read(host: Host, timeout: float) -> dict[str, int]:
    return parse(host.run("nvidia-smi", "nvlink", "-s", timeout=timeout).out)
