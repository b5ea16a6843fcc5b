#!/usr/bin/python3
"""A fake of `nvidia-ctk cdi generate` on a host with two GPUs, after the source and the output of release 1.20.0."""

import argparse
import json
import os
import sys
from pathlib import Path

DRIVER = Path(os.environ.get("FAKE_DRIVER_VERSION_FILE", "/usr/lib/nvidia/nvml-version")).read_text().strip()
RELEASE = int(os.environ.get("FAKE_TOOLKIT_MINOR", "20"))
UUIDS = [f"GPU-00000000-0000-0000-0000-00000000000{index}" for index in range(2)]
NAMERS = {"index": str, "type-index": "gpu{}".format, "uuid": UUIDS.__getitem__}
HOOKS = ["create-symlinks", "enable-cuda-compat", "update-ldcache", "disable-device-node-modification"]
HOOKS += ["update-application-profile"] if RELEASE >= 20 else []


def options():
    parser = argparse.ArgumentParser(prog="nvidia-ctk", allow_abbrev=False)
    parser.set_defaults(disable_hook=[], no_all_device=False, device_id=None)
    parser.add_argument("command", choices=["cdi"])
    parser.add_argument("verb", choices=["generate"])
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--device-name-strategy", action="append", choices=NAMERS)
    parser.add_argument("--nvidia-cdi-hook-path", "--nvidia-ctk-path", default="/usr/bin/nvidia-cdi-hook")
    parser.add_argument("--ldconfig-path")
    if RELEASE >= 18:
        parser.add_argument("--disable-hook", action="append")
        # It only brings the hook chmod, which a host with no /dev/dri does not get.
        parser.add_argument("--enable-hook", action="append")
    if RELEASE >= 19:
        parser.add_argument("--no-all-device", action="store_true")
        parser.add_argument("--device-id", action="append", choices=["0", "1", *UUIDS])
    return parser.parse_args()


def device(name, indexes):
    return {"name": name, "containerEdits": {"deviceNodes": [{"path": f"/dev/nvidia{each}"} for each in indexes]}}


def hook(name, given):
    program = Path(given.nvidia_cdi_hook_path).name
    args = [program, "hook", name] if program == "nvidia-ctk" else [program, name]
    if name == "update-ldcache" and given.ldconfig_path:
        args += ["--ldconfig-path", given.ldconfig_path]
    return {"hookName": "createContainer", "path": given.nvidia_cdi_hook_path, "args": args}


def as_yaml(value):
    if isinstance(value, list):
        return [("  " if number else "- ") + line for item in value for number, line in enumerate(as_yaml(item))]
    if not isinstance(value, dict):
        return [f'"{value}"' if value.isdigit() else value]
    lines = []
    for key, item in value.items():
        inner = as_yaml(item)
        lines += [f"{key}: {inner[0]}"] if isinstance(item, str) else [f"{key}:", *(f"    {line}" for line in inner)]
    return lines


def main():
    given = options()
    indexes = [int(each[-1]) for each in given.device_id or UUIDS]
    strategies = given.device_name_strategy or ["index", "uuid"]
    devices = [device(NAMERS[strategy](index), [index]) for index in indexes for strategy in strategies]
    if not given.no_all_device:
        devices.append(device("all", indexes))
    library = f"/lib/x86_64-linux-gnu/libcuda.so.{DRIVER}"
    edits = {"mounts": [{"hostPath": library, "containerPath": library}]}
    if hooks := [hook(name, given) for name in HOOKS if not {name, "all"} & set(given.disable_hook)]:
        edits = {"hooks": hooks, **edits}
    devices.sort(key=lambda each: each["name"])
    spec = {"cdiVersion": "0.5.0", "kind": "nvidia.com/gpu", "devices": devices, "containerEdits": edits}
    text = json.dumps(spec) if given.output.suffix == ".json" else "\n".join(["---", *as_yaml(spec), ""])
    given.output.parent.mkdir(parents=True, exist_ok=True)
    given.output.write_text(text)


if __name__ == "__main__":
    sys.exit(main())
