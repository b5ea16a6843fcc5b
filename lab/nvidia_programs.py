"""NVIDIA's real nvidia-smi and Slurm's real NVML plugin, and the lab's own libraries under them."""

from __future__ import annotations

import re
import shutil
import tempfile
from pathlib import Path

from lab import debian
from lab.settings import CHECKOUT, CODENAME
from lab.shell import run

SOURCES = sorted((CHECKOUT / "lab" / "nvml").iterdir())
SLURM_PLUGIN = "slurm-wlm-nvml-plugin"
NOT_SUPPORTED = 3


def _compile(library: Path, *sources: Path) -> None:
    options = ("-std=gnu11", "-O1", "-Wall", "-Werror", "-shared", "-fPIC", f"-Wl,-soname,{library.name}")
    run("gcc", *options, "-o", library, *sources)


def _unsupported_functions(*callers: Path) -> str:
    """The callers look up every function by name, so each that the lab lacks must be there to say so."""
    names = {name.decode() for each in callers for name in re.findall(rb"\0(nvml[A-Z]\w+)(?=\0)", each.read_bytes())}
    return "".join(f"__attribute__((weak)) int {name}(void) {{ return {NOT_SUPPORTED}; }}\n" for name in sorted(names))


def build(folder: Path, status: Path) -> None:
    """What a node finds in /opt/lab/nvidia. The fake packages link to it, and so stay small."""
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        debian.Archive(scratch, status, [CODENAME]).unpack(["nvidia-smi", SLURM_PLUGIN], scratch / "files")
        programs = [
            Path(shutil.copy(scratch / "files" / path, folder))
            for path in ("usr/lib/nvidia/current/nvidia-smi", "usr/lib/x86_64-linux-gnu/slurm-wlm/gpu_nvml.so")
        ]
        (scratch / "unsupported.c").write_text(_unsupported_functions(*programs))
        sources = {source.stem: source for source in SOURCES if source.suffix == ".c"}
        _compile(folder / "libcuda.so.1", sources.pop("cuda"), sources["state"])
        _compile(folder / "libnvidia-ml.so.1", *sources.values(), scratch / "unsupported.c")
