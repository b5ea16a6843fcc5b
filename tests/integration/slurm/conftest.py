import os
import re
import subprocess

import pytest

from lab import slurm_programs

CONFIG = """ClusterName=test
SlurmctldHost=localhost
PluginDir={plugins}
SlurmdSpoolDir={folder}
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
GresTypes=gpu,shard
"""


class Slurm:
    """One release's programs on a config in a scratch folder. Nothing here asks a controller."""

    def __init__(self, suite, folder):
        self.programs, self.folder = slurm_programs.unpacked(suite), folder
        self.argv = {name: self.programs.argv(name) for name in ("slurmd", "scontrol", "srun")}
        (folder / "cgroup.conf").write_text(f"CgroupPlugin={'cgroup/v1' if suite == 'bookworm' else 'disabled'}\n")
        for minor in range(8):
            (folder / f"nvidia{minor}").symlink_to("/dev/null")

    def configure(self, lines):
        config = CONFIG.format(plugins=self.programs.plugins, folder=self.folder)
        (self.folder / "slurm.conf").write_text(f"{config}{lines}\n")

    def gpus(self, gres, gres_conf, detected=()):
        """The type of each device file, as `slurmd -G` prints it; None if it fails."""
        self.configure(f"NodeName=g1 Gres={gres}")
        (self.folder / "gres.conf").write_bytes(gres_conf.encode(errors="surrogateescape"))
        # Slurm's own fake of what AutoDetect finds. The scenario slurm has the real plugin.
        fakes = self.folder / "fake_gpus.conf"
        fakes.unlink(missing_ok=True)
        if detected:
            fakes.write_text(
                "".join(f"{card.name.lower().replace(' ', '_')}|1|0|(null)|{card.file}\n" for card in detected)
            )
        environment = {"SLURM_CONF": str(self.folder / "slurm.conf")}
        done = subprocess.run(
            [*self.argv["slurmd"], "-G", "-N", "g1"], env=environment, capture_output=True, timeout=60
        )
        found = {}
        for kind, files in re.findall(r"Gres Name=gpu Type=(\S+) .* File=(\S+)", done.stderr.decode(errors="replace")):
            for span in re.findall(r"\d(?:-\d)?", "".join(re.findall(r"nvidia(\[.*?\]|\d)", files))):
                for minor in range(int(span[0]), int(span[-1]) + 1):
                    found[f"{self.folder}/nvidia{minor}"] = kind.replace("(null)", "")
        return found if done.returncode == 0 else None


@pytest.fixture(scope="session", params=["bookworm", pytest.param("trixie", marks=pytest.mark.thorough)])
def slurm(request, tmp_path_factory):
    if problem := slurm_programs.problem():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(problem)
    return Slurm(request.param, tmp_path_factory.mktemp("slurm"))


@pytest.fixture
def on_path(slurm, tmp_path, monkeypatch):
    """Has the collection's code find these programs and their config."""
    for name, argv in slurm.argv.items():
        (tmp_path / name).write_text(f'#!/bin/sh\nexec {" ".join(argv)} "$@"\n')
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("SLURM_CONF", str(slurm.folder / "slurm.conf"))
    return slurm
