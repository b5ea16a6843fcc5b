"""Which of the driver's messages mean a fault. From NVIDIA's Xid catalogue of 2025-10, checked 2026-12-31."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from ..gpu import smi
from .findings import ERROR, IGNORE, REBOOT, RESET, RESET_WHEN_IDLE, RESTART, WARNING, WATCH, Finding, Severity
from .kernel_log import Event, Kind

KNOWN = {
    46: (ERROR, "the GPU stopped processing", RESET),
    48: (ERROR, "a double-bit memory error", RESET),
    54: (ERROR, "auxiliary power is not connected", "Check the GPU's power cables."),
    62: (ERROR, "an internal microcontroller halted", RESET),
    63: (WARNING, "a memory row is to be remapped", RESET_WHEN_IDLE),
    64: (ERROR, "a memory row could not be remapped", RESET),
    74: (ERROR, "an NVLink error", RESET),
    79: (ERROR, "the GPU fell off the bus", RESTART),
    92: (WARNING, "many corrected memory errors", WATCH),
    94: (WARNING, "a contained memory error", "Run the job that it hit again. Other jobs are not affected."),
    95: (ERROR, "an uncontained memory error", RESET),
    109: (WARNING, "a context switch timed out", WATCH),
    110: (ERROR, "a security fault", RESET),
    119: (ERROR, "the GPU's firmware did not answer", RESET),
    120: (ERROR, "an error in the GPU's firmware", RESET),
    136: (ERROR, "link training failed", RESET),
    140: (ERROR, "an unrecovered memory error", RESET),
    142: (ERROR, "a video encoder error", "Tell the vendor."),
    143: (ERROR, "the GPU failed to initialise", RESET),
    151: (ERROR, "key rotation failed", "Restart the virtual machine."),
    155: (ERROR, "an NVLink went down", RESET),
    156: (ERROR, "a resource was retired", RESET),
    158: (ERROR, "a fatal timeout", RESET),
    # The catalogue names no action for these, and ends at 172. 171 and 172 come with 48, and 175 in place of 119.
    167: (ERROR, "a fatal PCIe timeout", REBOOT),
    169: (ERROR, "the security microcontroller halted", RESET),
    171: (ERROR, "an uncorrectable DRAM error", RESET),
    172: (ERROR, "an uncorrectable SRAM error", RESET),
    173: (ERROR, "a chip-to-chip link failed", REBOOT),
    175: (ERROR, "an error in the memory subsystem", RESET),
}
# 45 is the driver's cleanup after a program has ended.
CAUSED_BY_PROGRAMS = (11, 13, 25, 31, 32, 43, 45, 68, 69, 80)
NVLINK_ERROR = 74
# Of its seven registers, by position: the bits that may be ignored, and those that count corrected errors.
HARMLESS_LINK_BITS = {0: 1 << 0 | 1 << 23 | 1 << 30}
CORRECTED_LINK_BITS = {4: 1 << 20 | 1 << 23 | 1 << 26 | 1 << 29}
NVLINK5 = range(144, 151)
RECOVERY_ACTION_CHANGED = 154
FATAL_SXIDS = (12020, 22003, 22011, *range(23001, 23018))
# The switch calls these not fatal. By fabric manager's guide they stall a GPU's traffic, or come with a fatal one.
STALLING_SXIDS = (11004, 12028, 19084)
STALLED = "Jobs that use NVLink may hang. If one does, or the message recurs, drain the host and reboot it."
UNNUMBERED = {
    Kind.RESET_LOGGED.value: "The driver has logged that a GPU needs a reset",
    Kind.LINK_DISCOVERY_FAILED.value: "The driver could not find out which NVLinks of a GPU are connected",
}

# Both are longer than the 15 characters of a process's name.
_FATAL_LINK = re.compile(r"\sFatal\s+XC\s*[01]\s+i\s*[01]\s+Link")
_LINK_REGISTERS = re.compile(r"on link [0-9]+ ?\(((?:0x[0-9a-fA-F]{1,8}, ?){6}0x[0-9a-fA-F]{1,8})\)$")
_NEW_ACTION = re.compile(r"recovery action changed from .* to 0x[0-9a-f]+ \(([^)]*)\)")


def recovery(action: str, gpu: str | None) -> Finding:
    """The driver's own verdict, in nvidia-smi's words or the log's."""
    check = "recovery_advised"
    if smi.RESET_OR_REBOOT.search(action):
        check = "reboot_required" if "reboot" in action.lower() else "reset_required"
    return Finding.of(check, f"The driver calls for recovery: {action}.", gpu)


def _new_action(event: Event) -> str | None:
    found = _NEW_ACTION.search(event.text) if (event.kind, event.code) == (Kind.XID, RECOVERY_ACTION_CHANGED) else None
    return found[1] if found else None


def unrepaired(events: Iterable[Event], repaired_at: float) -> list[Event]:
    """A reset leaves its cause in the log, so only what follows the latest sign of a repair counts."""
    kept, recovered = [], set()
    for event in reversed(list(events)):
        if event.kind is Kind.DRIVER_LOADED:
            break
        if _new_action(event) == "None":
            # A message that names no GPU is taken to be about the one that was reset.
            recovered |= {event.address, None}
        elif event.address not in recovered and event.time >= repaired_at:
            kept.append(event)
    return kept[::-1]


def _link_error(event: Event) -> tuple[Severity, str, str]:
    found = _LINK_REGISTERS.search(event.text)
    registers = [int(each, 16) for each in found[1].split(",")] if found else []
    rest = [bits & ~HARMLESS_LINK_BITS.get(position, 0) for position, bits in enumerate(registers)]
    if not any(registers) or any(bits & ~CORRECTED_LINK_BITS.get(position, 0) for position, bits in enumerate(rest)):
        return KNOWN[NVLINK_ERROR]
    if any(rest):
        return WARNING, "many corrected NVLink errors", WATCH
    return IGNORE, "an NVLink error that NVIDIA says to ignore", WATCH


def _verdict(event: Event) -> tuple[Severity, str, str]:
    if event.code == NVLINK_ERROR:
        return _link_error(event)
    if event.code in NVLINK5 and _FATAL_LINK.search(event.text):
        return ERROR, "a fatal NVLink error", RESET
    if event.code in NVLINK5:
        return WARNING, "an NVLink error that is not fatal", WATCH
    if action := _new_action(event):
        called = recovery(action, event.address)
        return called.severity, f"the driver calls for recovery ({action})", called.advice
    if event.code in CAUSED_BY_PROGRAMS:
        return IGNORE, "most often a program's own fault", "Debug the program, for instance with compute-sanitizer."
    return KNOWN.get(event.code, (WARNING, "not known to be fatal", WATCH))


def _finding(event: Event) -> Finding:
    if event.kind.value in UNNUMBERED:
        return Finding.of(event.kind.value, UNNUMBERED[event.kind.value])
    severity, meaning, advice = _verdict(event)
    return Finding(f"xid_{event.code}", severity, f"Xid {event.code}: {meaning}", advice, event.address)


def _switch_finding(code: int, address: str | None, texts: list[str]) -> Finding:
    severity, meaning, advice = WARNING, "an error", STALLED if code in STALLING_SXIDS else WATCH
    if code in FATAL_SXIDS or any(text.startswith(("Fatal", "Severity 1")) for text in texts):
        severity, meaning, advice = ERROR, "a fatal error", REBOOT
    return Finding(f"sxid_{code}", severity, f"SXid {code}: {meaning} of the NVSwitch at {address}", advice)


def findings(events: Iterable[Event]) -> list[Finding]:
    """One for each device and kind of message, however often it was logged."""
    counts: Counter[Finding] = Counter()
    of_switches: dict[tuple[int, str | None], list[str]] = {}
    for event in events:
        if event.kind is Kind.SXID:
            of_switches.setdefault((event.code, event.address), []).append(event.text)
        else:
            counts[_finding(event)] += 1
    for (code, address), texts in of_switches.items():
        # A switch logs each error again, in a line for its severity and a line for its data.
        counts[_switch_finding(code, address, texts)] = sum(not text.startswith(("Severity", "Data")) for text in texts)
    return [
        replace(finding, message=finding.message + (f" ({count:,} messages)." if count > 1 else "."))
        for finding, count in counts.items()
    ]
