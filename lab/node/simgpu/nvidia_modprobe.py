"""A fake of nvidia-modprobe, with its two options for loading a module and making its device files."""

from __future__ import annotations

import argparse
import sys

from . import kernel, machine


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="nvidia-modprobe")
    parser.add_argument("-u", "--unified-memory", action="store_true")
    parser.add_argument("-c", "--create-nvidia-device-file", dest="minors", type=int, action="append", default=[])
    options, node = parser.parse_args(arguments), machine.load()
    try:
        if options.unified_memory:
            kernel.load_other("nvidia_uvm", node)
        else:
            kernel.load_nvidia(node)
    except kernel.LoadError:
        # The real one says nothing either.
        return 1
    if options.minors and options.unified_memory:
        kernel.create_uvm_nodes()
    elif options.minors:
        kernel.create_device_nodes(node, options.minors)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
