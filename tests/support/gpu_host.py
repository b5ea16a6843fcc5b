"""A made-up GPU host: a /sys and /proc in a folder, and scripts in place of nvidia-smi, journalctl and dcgmi."""

import json
import shutil
import subprocess
import time

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.host import Host

T4, A100_PCIE, H100, B200, SWITCH = "1eb8", "20f1", "2330", "2901", "22a3"
NOW = time.time()
NO_UNITS = 'case "$*" in *LoadState*) echo LoadState=not-found; echo ActiveState=inactive ;; esac'
LIBCUDA = """
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
static int is(const char *fault) { return !strcmp(getenv("FAULT"), fault); }
int cuInit(unsigned flags) {
    if (is("hang")) pause();
    if (is("crash")) _exit(139);
    return getenv("CUDA_VISIBLE_DEVICES") ? 100 : atoi(getenv("FAULT"));
}
int cuDeviceGetCount(int *count) { *count = !is("empty"); return 0; }
int cuGetErrorName(int code, const char **name) {
    *name = code == 100 ? "CUDA_ERROR_NO_DEVICE" : code == 802 ? "CUDA_ERROR_SYSTEM_NOT_READY" : NULL;
    return !*name;
}
"""


def build_libcuda(folder):
    """A fake, for LD_LIBRARY_PATH. The variable FAULT is cuInit's result, or hang, crash or empty."""
    if not shutil.which("gcc"):
        pytest.skip("The fake libcuda needs gcc.")
    command = ["gcc", "-shared", "-fPIC", "-xc", "-o", folder / "libcuda.so.1", "-"]
    subprocess.run(command, input=LIBCUDA, text=True, check=True)
    return folder


def address(index):
    return f"0000:{0x1A + index:02x}:00.0"


def nested(path, value):
    head, _, rest = path.partition("/")
    return f"<{head}>{nested(rest, value) if rest else value}</{head}>"


def smi_xml(*gpus, model=T4, name="Made-up GPU"):
    """Each GPU is its further values by path."""
    described = [
        f'<gpu id="0000{address(index).upper()}"><product_name>{name}</product_name><uuid>GPU-{index}</uuid>'
        f"<pci><pci_device_id>{model.upper()}10DE</pci_device_id></pci>"
        + "".join(nested(path, value) for path, value in values.items())
        + "</gpu>"
        for index, values in enumerate(gpus)
    ]
    return f"<nvidia_smi_log><driver_version>580.95.05</driver_version>{''.join(described)}</nvidia_smi_log>"


def journal(*messages):
    """A message is text, logged a minute ago, or (seconds ago, text). The host has been up for a day."""
    entries = [message if isinstance(message, tuple) else (60, message) for message in messages]
    return "".join(
        json.dumps(
            {
                "__REALTIME_TIMESTAMP": str(int((NOW - age) * 1e6)),
                "__MONOTONIC_TIMESTAMP": str(int((86400 - age) * 1e6)),
                "MESSAGE": text,
            }
        )
        + "\n"
        for age, text in [(86400, "Linux version 6.1.0"), *entries]
    )


def xid(code, text="pid=20, name=python, made up", gpu=0):
    return f"NVRM: Xid (PCI:{address(gpu)[:-2]}): {code}, {text}"


class GpuHost:
    def __init__(self, root):
        self.root = root
        self.host = Host(root, {"PATH": self.path}, is_root=True)
        self.write("proc/uptime", "86400.00 1.00")
        self.write("bin/systemctl", f"#!/bin/sh\n{NO_UNITS}\n").chmod(0o755)
        self.log()

    @property
    def path(self):
        return f"{self.root}/bin:/usr/bin:/bin"

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)
        return self.root / name

    def program(self, name, script):
        self.write(f"bin/{name}", f'#!/bin/sh\ncd {self.root}\necho "$*" >> {name}.calls\n{script}\n').chmod(0o755)

    def calls(self, name):
        calls = self.root / f"{name}.calls"
        return calls.read_text().splitlines() if calls.exists() else []

    def plug(self, at, device, kind="0x030200", vendor="0x10de", vpd=""):
        for name, text in {"vendor": vendor, "device": f"0x{device}", "class": kind, "vpd": vpd}.items():
            self.write(f"sys/bus/pci/devices/{at}/{name}", text)

    def gpus(self, *gpus, model=T4, links=""):
        for index in range(len(gpus)):
            self.plug(address(index), model)
        self.write("proc/driver/nvidia/version", "NVRM version: NVIDIA UNIX Open Kernel Module  580.95.05  Release")
        self.write("smi.xml", smi_xml(*gpus, model=model))
        self.write("links", links)
        self.program("nvidia-smi", 'if [ "$1" = nvlink ]; then cat links; else cat smi.xml; fi')

    def switches(self, hidden=False, managed=True):
        if hidden:
            self.plug("0000:05:00.0", "1021", "0x020700", "0x15b3", "SMDL=SW_MNG")
        else:
            self.plug("0000:83:00.0", SWITCH, "0x068000")
        self.write("proc/7/comm", "nv-fabricmanage" if managed else "sleep")

    def log(self, *messages):
        self.write("journal", journal(*messages))
        self.program("journalctl", "cat journal")
