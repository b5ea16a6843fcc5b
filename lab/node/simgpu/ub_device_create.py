"""A fake of Ubuntu's ub-device-create, which makes the device files of loaded modules and loads none."""

from __future__ import annotations

import argparse
import sys

from . import kernel, machine


def main(arguments: list[str]) -> None:
    argparse.ArgumentParser(prog="ub-device-create").parse_args(arguments)
    if not kernel.loaded_version():
        # The real one exits with 0 even so.
        print("No nvidia module is loaded. Aborting.", file=sys.stderr)
        return
    kernel.create_device_nodes(machine.load())
    if (kernel.MODULES / "nvidia_uvm").exists():
        kernel.create_uvm_nodes()


if __name__ == "__main__":
    main(sys.argv[1:])
