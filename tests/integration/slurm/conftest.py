import re
import subprocess

import pytest

from tests.support import slurm_controller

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
        self.programs, self.folder = slurm_controller.programs(suite), folder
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
            [*self.programs.argv("slurmd"), "-G", "-N", "g1"], env=environment, capture_output=True, timeout=60
        )
        found = {}
        for kind, files in re.findall(r"Gres Name=gpu Type=(\S+) .* File=(\S+)", done.stderr.decode(errors="replace")):
            for span in re.findall(r"\d(?:-\d)?", "".join(re.findall(r"nvidia(\[.*?\]|\d)", files))):
                for minor in range(int(span[0]), int(span[-1]) + 1):
                    found[f"{self.folder}/nvidia{minor}"] = kind.replace("(null)", "")
        return found if done.returncode == 0 else None


@pytest.fixture(scope="session", params=["bookworm", pytest.param("trixie", marks=pytest.mark.thorough)])
def slurm(request, tmp_path_factory):
    return Slurm(request.param, tmp_path_factory.mktemp("slurm"))


@pytest.fixture
def host(slurm, tmp_path):
    """A made-up host that has these programs, with their config."""
    return slurm_controller.host_with(slurm.programs, tmp_path, slurm.folder)
