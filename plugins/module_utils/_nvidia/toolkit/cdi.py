"""CDI specs, which name the driver's libraries by version and so go stale with each change of it."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ..._host import files, systemd, wording
from ..._host.errors import FleetError
from ..._host.host import Host
from . import cdi_choices
from .cdi_choices import Choices

GENERATE = ("nvidia-ctk", "cdi", "generate")
FOLDERS = ("/etc/cdi", "/var/run/cdi")
REFRESH = "nvidia-cdi-refresh"
KIND = re.compile(r"""(?m)(?:^|[{,\s]")kind"?\s*:\s*["']?nvidia\.com/gpu["']?\s*(?:[,}#]|$)""")


def specs(host: Host) -> list[str]:
    paths = (f"{folder}/{path.name}" for folder in FOLDERS for path in sorted(host.path(folder).glob("*")))
    return [path for path in paths if path.endswith((".yaml", ".json")) and KIND.search(host.peek(path))]


def other_versions(spec: str, version: str) -> list[str]:
    return sorted(set(re.findall(r"lib(?:cuda|nvidia-ml)\.so\.([0-9]{3,}(?:\.[0-9]+)+)", spec)) - {version})


def choices(host: Host) -> dict[str, Choices]:
    """By path. Read before an upgrade, since the toolkit's unit and a reboot both replace what is in /var/run."""
    return {path: cdi_choices.read(host.peek(path)) for path in specs(host)}


def objections(saved: Mapping[str, Choices]) -> Iterator[str]:
    for path, each in saved.items():
        if each.handmade:
            yield (
                f"The CDI spec {path} has {wording.some(each.handmade)}, which nvidia-ctk cannot make again for the "
                "new driver. Move the file away for the upgrade, and write it anew in driver_upgrade_validate_command."
            )


def _generate(host: Host, suffix: str, options: Sequence[str]) -> str:
    # Apart from the real spec, so that no container meets a draft.
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, f"draft{suffix}")
        host.run(*GENERATE, f"--output={draft}", *options, timeout=300).checked()
        if not (text := files.read(draft)):
            raise FleetError("`nvidia-ctk cdi generate` wrote no spec.")
        return text


def _generate_like(host: Host, wanted: Choices, suffix: str) -> str:
    naming = cdi_choices.naming_options(wanted)
    text = _generate(host, suffix, naming)
    if not host.exists(wanted.hook_program):
        wanted = replace(wanted, hook_program="")
    if corrections := cdi_choices.correcting_options(wanted, cdi_choices.read(text)):
        # Hooks can be chosen from 1.18, and devices from 1.19.
        known = re.findall(r"--[a-z-]+", host.run(*GENERATE, "--help").checked())
        text = _generate(host, suffix, [*naming, *(each for each in corrections if each.partition("=")[0] in known)])
    return text


def regenerate(host: Host, version: str, saved: Mapping[str, Choices]) -> None:
    """Rewrites even a spec with the right version, since device numbers and the toolkit's programs may change."""
    wanted = {**choices(host), **saved}
    written = {path: host.path(path).stat().st_mtime_ns for path in specs(host)}
    refresh = systemd.service(host, REFRESH)
    # The toolkit's own unit knows the site's options. Where it fails, the specs are still checked below.
    if wanted and refresh.exists and not (refresh.masked or refresh.disabled):
        host.run("systemctl", "reset-failed", REFRESH)
        host.run("systemctl", "restart", REFRESH, timeout=300)
    for path, each in wanted.items():
        refreshed = host.exists(path) and host.path(path).stat().st_mtime_ns != written.get(path)
        if not refreshed or cdi_choices.read(host.peek(path)) != each:
            host.replace(path, _generate_like(host, each, Path(path).suffix).encode())
        if stale := other_versions(host.peek(path), version):
            raise FleetError(f"The CDI spec {path} still names driver {', '.join(stale)}, so no container would start.")
