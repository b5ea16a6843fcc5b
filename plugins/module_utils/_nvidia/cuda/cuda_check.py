"""Whether CUDA starts. nvidia-smi can answer well on a host where it does not."""

from __future__ import annotations

import sys

from ..._host.errors import Refusal
from ..._host.host import Host
from ..gpu import kernel
from ..gpu.facts import Facts

SECONDS = 120
NO_DEVICE = "CUDA_ERROR_NO_DEVICE"
# It runs as a child, since a call into the driver can hang or crash, and since the caller must not keep a GPU open.
# It makes no context, so it takes no memory from a job and works in any compute mode.
PROGRAM = """
import ctypes, sys
try:
    cuda = ctypes.CDLL("libcuda.so.1")
except OSError as error:
    sys.exit(str(error))
count, name = ctypes.c_int(), ctypes.c_char_p()
code = cuda.cuInit(0) or cuda.cuDeviceGetCount(ctypes.byref(count))
if code or not count.value:
    cuda.cuGetErrorName(code or 100, ctypes.byref(name))
    sys.exit("%s (%d)" % ((name.value or b"error").decode(), code or 100))
"""
ENVIRONMENT = {
    "CUDA_VISIBLE_DEVICES": None,
    # Past MPS, where a client of root would wait for another user's jobs and then end that user's server.
    "CUDA_MPS_PIPE_DIRECTORY": "/nonexistent",
}
ADVICE = {
    "libcuda.so.1": "Install the driver's CUDA library, and run `ldconfig`.",
    "CUDA_ERROR_SYSTEM_NOT_READY": "The NVLink fabric is not up: see `journalctl -u nvidia-fabricmanager`.",
    "DRIVER_MISMATCH": "libcuda.so.1 is not the loaded driver's: see `ldconfig -p | grep libcuda`.",
}
USUAL_ADVICE = "Check /dev/nvidia-uvm, and read `journalctl -k`. A reboot often ends it."


def failure(host: Host, found: Facts, timeout: float = SECONDS) -> str | None:
    done = host.run(sys.executable, "-I", "-c", PROGRAM, timeout=timeout, env=ENVIRONMENT)
    # In MIG mode CUDA has a device only once someone has made an instance.
    if done.ok or (NO_DEVICE in done.said and any(each.mig_enabled for each in (*found.devices, *found.ignored))):
        return None
    said = done.said or f"it ended with exit code {done.code}"
    advice = next((text for sign, text in ADVICE.items() if sign in said), USUAL_ADVICE)
    return f"nvidia-smi answers, but CUDA does not start. cuInit: {said}. {advice}"


def verify(host: Host, found: Facts) -> list[str]:
    """Returns a failure as a warning where it may not be the host's own."""
    if not (cause := failure(host, found)):
        return []
    if found.ignored:
        return [f"{cause} An ignored card may be the cause, so try a job."]
    # Jobs can use up the memory that CUDA needs to start.
    if kernel.gpu_users(host):
        return [f"{cause} Programs are using the GPUs, so check again when they have ended."]
    raise Refusal(cause)
