"""lab-gpu boot | open | fabric | initramfs | set JSON | log MESSAGE | clear-log

Cards and kernel change at the next boot, faults at once.
"""

from __future__ import annotations

import dataclasses
import json
import os
import sys

from . import kernel, kernel_log, machine, nvml_state


def main(arguments: list[str]) -> None:
    if arguments == ["boot"]:
        if not machine.SAVED.exists():
            machine.Machine(**json.loads(os.environ["LAB_MACHINE"])).save()
        kernel.boot(machine.load())
    elif arguments == ["open"]:
        kernel.load_nvidia(machine.load())
        kernel.create_device_nodes(machine.load())
    elif arguments == ["fabric"]:
        kernel.start_fabric(machine.load())
    elif arguments == ["initramfs"]:
        kernel.pack_initramfs()
    elif len(arguments) == 2 and arguments[0] == "set":
        before = machine.load()
        after = dataclasses.replace(before, **json.loads(arguments[1]))
        after.save()
        if (after.gpus, after.minors_in_pci_order) == (before.gpus, before.minors_in_pci_order):
            nvml_state.publish(after, kernel.loaded_version(), kernel.driven_cards(after))
        if after.fallen_off_bus and not before.fallen_off_bus:
            kernel_log.add(f"NVRM: Xid (PCI:{after.cards[0].address[:-2]}): 79, GPU has fallen off the bus.")
    elif len(arguments) == 2 and arguments[0] == "log":
        kernel_log.add(arguments[1])
    elif arguments == ["clear-log"]:
        kernel_log.clear()
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main(sys.argv[1:])
