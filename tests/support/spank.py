"""A fake of pyxis, for Slurm's real plugin loader. It runs no container: it gives each job its options in PYXIS."""

import re
import subprocess

SOURCE = """
const char plugin_name[] = "pyxis", plugin_type[] = "spank";
const unsigned plugin_version = RELEASE, spank_plugin_version = 1;
int spank_setenv(void *job, const char *name, const char *value, int overwrite);
int slurm_spank_user_init(void *job, int count, char **options) {
    return spank_setenv(job, "PYXIS", count ? options[0] : "", 1);
}
"""


def build(path, release):
    """`release` is any text with Slurm's version in it."""
    major, minor, micro = map(int, re.search(r"(\d+)\.(\d+)\.(\d+)", release).groups())
    argv = ["gcc", "-shared", "-fPIC", f"-DRELEASE={major << 16 | minor << 8 | micro}", "-xc", "-", "-o", path]
    subprocess.run(argv, input=SOURCE, text=True, check=True, timeout=60)
