"""What ages: driver branches, CUDA releases and GPU models. Checked on 2026-12-25.

From NVIDIA's driver lifecycle pages, installation guide and CUDA release notes, and from pci.ids.
"""

from __future__ import annotations

from dataclasses import dataclass

OPEN, PROPRIETARY = "open", "proprietary"

# Best first. 580 and 620 have long support, and 580 is the more established.
PREFERRED_BRANCHES = (580, 620, 595)
LONG_SUPPORT = (535, 580, 620)
# None is a short-lived branch with no published end.
END_OF_LIFE = {
    470: "2024-07",
    535: "2026-06",
    550: "2025-04",
    570: "2026-01",
    580: "2028-06",
    590: None,
    595: "2027-03",
    610: None,
    615: None,
    620: "2029-09",
}
FIRST_OPEN_BRANCH = 515
OPEN_IS_DEFAULT_FROM = 560
LAST_PROPRIETARY_BRANCH = 610
# Captures of nvidia-smi from this branch on show them as deprecated.
NO_APPLICATION_CLOCKS_FROM = 590

# Below this driver, no release of that CUDA major version runs.
CUDA_FLOOR = {11: "450.80.02", 12: "525.60.13", 13: "580.65.06"}
# The driver that each release first came with. Below it, new features and PTX compilation may fail.
CUDA_PAIRED = {
    (11, 0): "450.51.05",
    (11, 1): "455.23",
    (11, 2): "460.27.03",
    (11, 3): "465.19.01",
    (11, 4): "470.42.01",
    (11, 5): "495.29.05",
    (11, 6): "510.39.01",
    (11, 7): "515.43.04",
    (11, 8): "520.61.05",
    (12, 0): "525.60.13",
    (12, 1): "530.30.02",
    (12, 2): "535.54.03",
    (12, 3): "545.23.06",
    (12, 4): "550.54.14",
    (12, 5): "555.42.02",
    (12, 6): "560.28.03",
    (12, 8): "570.26",
    (12, 9): "575.51.03",
    (13, 0): "580.65.06",
    (13, 1): "590.44.01",
    (13, 2): "595.45.04",
    (13, 3): "610",
    (13, 4): "615",
    (13, 5): "620",
}

# The oldest branch on which cuda-compat runs each major version.
COMPAT_FIRST_BRANCH = {11: 450, 12: 470, 13: 535}

# Earlier container toolkits have CVE-2026-24260.
FIRST_SAFE_TOOLKIT = "1.19.1"


@dataclass(frozen=True)
class Architecture:
    name: str
    device_ids: tuple[tuple[int, int], ...]
    kernel_modules: tuple[str, ...]
    first_branch: int = 0
    last_branch: int | None = None
    first_cuda: str = "0"
    last_cuda_major: int | None = None


_CLOSED, _EITHER = (PROPRIETARY,), (OPEN, PROPRIETARY)
ARCHITECTURES = (
    Architecture("Kepler", ((0x0FA0, 0x103F), (0x1180, 0x11FF), (0x1280, 0x130B)), _CLOSED, 0, 470, "0", 11),
    Architecture("Maxwell", ((0x1340, 0x1436), (0x1613, 0x1676), (0x174D, 0x17FD)), _CLOSED, 0, 580, "0", 12),
    Architecture("Pascal", ((0x15C2, 0x15FF), (0x1725, 0x172F), (0x1B00, 0x1D56)), _CLOSED, 0, 580, "8.0", 12),
    Architecture("Volta", ((0x1D81, 0x1DF6),), _CLOSED, 0, 580, "9.0", 12),
    Architecture("Turing", ((0x1E02, 0x1FF9), (0x2182, 0x21D1)), _EITHER, 410, first_cuda="10.0"),
    Architecture("Ampere", ((0x2080, 0x20FF), (0x2200, 0x223F), (0x2414, 0x25FB)), _EITHER, 450, first_cuda="11.0"),
    Architecture("Hopper", ((0x2302, 0x23F0),), _EITHER, 525, first_cuda="11.8"),
    Architecture("Ada Lovelace", ((0x2681, 0x28F8),), _EITHER, 525, first_cuda="11.8"),
    Architecture("Blackwell", ((0x22CE, 0x22D1), (0x2900, 0x2F58), (0x3180, 0x3340)), (OPEN,), 570, first_cuda="12.8"),
)
# Every GPU from this id on can use the open module.
FIRST_OPEN_DEVICE = 0x1E02
GRACE_HOPPER = (0x2342, 0x2348)
# What joins the GPUs: switches on the PCI bus, switches behind an InfiniBand bridge, or switches outside the host.
NVSWITCH, NVLINK5, MULTI_NODE = "nvswitch", "nvlink5", "multi-node"
# Blackwell's first chip. Boards from here on keep their switches off the PCI bus.
FIRST_NVLINK5_DEVICE = 0x2900
# Blackwell's graphics chips, which are on PCIe cards and in desktops, and have no NVLink.
BLACKWELL_WITHOUT_NVLINK = range(0x2B00, 0x3000)
# What NVIDIA's kernel module calls self-hosted Blackwell: GB200 and GB300. A guest shows no other sign of them.
MULTI_NODE_DEVICES = frozenset((*range(0x2940, 0x2980), 0x31A1, *range(0x31C0, 0x3200)))
# By PCI device and subsystem: the slices of an L4 that g6f and gr6f get.
GRID_ONLY = ((0x27B8, 0x1733), (0x27B8, 0x1735), (0x27B8, 0x1737))

# One device id for each model; the others of that model follow the same rules.
MODELS = {
    "K80": 0x102D,
    "M60": 0x13F2,
    "P4": 0x1BB3,
    "P40": 0x1B38,
    "P100": 0x15F8,
    "V100": 0x1DB1,
    "V100S": 0x1DF6,
    "T4": 0x1EB8,
    "T4G": 0x1EB4,
    "A2": 0x25B6,
    "A10": 0x2236,
    "A10G": 0x2237,
    "A16": 0x25B6,
    "A30": 0x20B7,
    "A40": 0x2235,
    "A100": 0x20B0,
    "A800": 0x20F3,
    "A4000": 0x24B0,
    "A5000": 0x2231,
    "A6000": 0x2230,
    "H20": 0x2329,
    "H100": 0x2330,
    "H200": 0x2335,
    "H800": 0x2324,
    "GH200": 0x2342,
    "L4": 0x27B8,
    "L20": 0x26BA,
    "L40": 0x26B5,
    "L40S": 0x26B9,
    "RTX 6000 ADA": 0x26B1,
    "RTX 2080": 0x1E82,
    "RTX 3060": 0x2503,
    "RTX 3080": 0x2206,
    "RTX 3090": 0x2204,
    "RTX 4090": 0x2684,
    "RTX 5090": 0x2B85,
    "RTX PRO 4500": 0x2C3A,
    "RTX PRO 6000": 0x2BB5,
    "B200": 0x2901,
    "B300": 0x3182,
    "GB200": 0x2941,
    "GB300": 0x31C2,
}

EC2_FAMILIES = {
    "p2": "K80",
    "p3": "V100",
    "p3dn": "V100",
    "p4d": "A100",
    "p4de": "A100",
    "p5": "H100",
    "p5e": "H200",
    "p5en": "H200",
    "p6-b200": "B200",
    "p6-b300": "B300",
    "p6e-gb200": "GB200",
    "g3": "M60",
    "g3s": "M60",
    "g4dn": "T4",
    "g5": "A10G",
    "g5g": "T4G",
    "g6": "L4",
    "g6e": "L40S",
    "g6f": "L4",
    "gr6": "L4",
    "gr6f": "L4",
    "g7": "RTX PRO 4500",
    "g7e": "RTX PRO 6000",
}
EC2_WITH_SWITCHES = r"p4de?(\..*)?|p5(e|en)?(\.48xlarge)?|p6-b[23]00(\..*)?"
WORKSTATION_MODELS = r"RTX [0-9].*|A[456]000"
EC2_NEEDS_GRID = ("g6f", "gr6f")
# A GPU family that is not listed is taken for a new one only from these generations on.
EC2_NEWEST_GENERATION = {"p": 6, "g": 7, "gr": 7}
