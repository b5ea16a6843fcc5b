"""The error texts that nvidia-smi prints in place of values, while it still exits with 0."""

from __future__ import annotations

import re
from xml.etree import ElementTree

LOST, NEEDS_RESET, CORRUPT_INFOROM = "GPU is lost", "GPU requires reset", "Corrupted infoROM"
# The card or the driver does not have the value.
ABSENT = frozenset({"", "N/A", "Not Supported", "Function Not Found", "Requested functionality has been deprecated"})
# The caller may not see the value, which says nothing about the GPU.
DENIED = frozenset({"Insufficient Permissions", "GPU access blocked by the operating system"})
# What nvidia-smi 535 and 550 print for NVML's other error codes.
FAILED = frozenset(
    {
        LOST,
        NEEDS_RESET,
        CORRUPT_INFOROM,
        "Already Initialized",
        "Argument version mismatch",
        "Driver Not Loaded",
        "Driver/library version mismatch",
        "In use by another client",
        "Insufficient External Power",
        "Insufficient Memory",
        "Insufficient Resources",
        "Insufficient Size",
        "Interrupt Request Issue",
        "Invalid Argument",
        "Invalid Frequency",
        "No data",
        "No supported GPUs were found",
        "Not Found",
        "NVML Shared Library Not Found",
        "Resource not in correct state to perform requested operation",
        "System is not in ready state",
        "Timeout",
        "Uninitialized",
        "Unknown Error",
        "vGPU ECC not supported",
    }
)
# What a working GPU tells, by subject. Working cards fail on other values, such as the fan's speed, the addressing
# mode and the host's PCIe generation. Values that share a source, such as the infoROM, are one subject.
MEASURED = {
    "memory use": ("fb_memory_usage/total", "fb_memory_usage/used"),
    "load": ("utilization/gpu_util",),
    "temperature": ("temperature/gpu_temp",),
    "power draw": (
        "power_readings/power_draw",
        "gpu_power_readings/power_draw",
        "gpu_power_readings/instant_power_draw",
    ),
    "clocks": ("clocks/graphics_clock", "clocks/sm_clock", "clocks/mem_clock"),
}
DESCRIBED = {
    "name": ("product_name", "uuid"),
    "performance state": ("performance_state",),
    "slowdowns": ("clocks_event_reasons", "clocks_throttle_reasons"),
    "memory errors": ("ecc_mode", "ecc_errors", "remapped_rows", "retired_pages"),
    "recovery action": ("gpu_recovery_action", "gpu_reset_status"),
    "fabric state": ("fabric/state",),
}


def bare(element: ElementTree.Element) -> str:
    """Some drivers put an error text in brackets."""
    return (element.text or "").strip("[] \t\r\n")


def is_value(text: str) -> bool:
    return not (text in ABSENT or text in DENIED or text in FAILED or text.startswith("["))


def _is_error(text: str, subject: str) -> bool:
    # In place of a number, the error text of a later driver is known too.
    if subject in MEASURED:
        return text not in ABSENT and not re.match(r"-?[0-9]", text)
    return text in DENIED or text in FAILED


def unread(gpu: ElementTree.Element) -> dict[str, str]:
    """The error text for each subject that has one."""
    return {
        subject: bare(element)[:80]
        for subject, paths in {**MEASURED, **DESCRIBED}.items()
        for path in paths
        for section in gpu.findall(path)
        for element in section.iter()
        if _is_error(bare(element), subject)
    }
