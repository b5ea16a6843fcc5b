"""Debian's real dnf and rpm, unpacked with their own Python and libraries, on a root folder of their own."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from lab import debian, tools
from lab.settings import CACHE
from lab.shell import run

PACKAGES = ["dnf", "dnf-plugins-core", "rpm"]
CONFIG = """[main]
gpgcheck=1
protected_packages=
installroot={root}
reposdir={root}/etc/yum.repos.d
pluginpath={root}/plugins
pluginconfpath={root}/etc/dnf/plugins
persistdir={root}/var/lib/dnf
cachedir={root}/var/cache/dnf
logdir={root}/var/log
"""
# dnf looks for its config and for a repository's key outside its installroot. This runs `python -I -c SCRIPT`.
BELOW_ROOT = """import sys, dnf
read, read_all_repos = dnf.conf.Conf.read, dnf.Base.read_all_repos
def read_repos(base):
    read_all_repos(base)
    for repo in base.repos.all():
        repo.gpgkey = [url.replace("file:///etc", "file://{root}/etc") for url in repo.gpgkey]
dnf.conf.Conf.read = lambda conf: read(conf, "{root}/etc/dnf/dnf.conf")
dnf.Base.read_all_repos = read_repos
exec(sys.argv[3], dict(__name__="__main__"))
"""
UPGRADES = """import dnf
base = dnf.Base()
base.conf.read(); base.init_plugins(); base.read_all_repos(); base.configure_plugins()
base.fill_sack(); base.upgrade_all(); base.resolve()
print(*(each.name for each in base.transaction.install_set))
"""
# rpm enters its root with chroot(2).
AS_ROOT = "" if os.geteuid() == 0 else "unshare --map-root-user"


def problem():
    if not all(map(shutil.which, ("apt-get", "rpmbuild", "createrepo_c"))) or not tools.DEBIAN_KEYRING.exists():
        return "It needs apt, debian-archive-keyring, rpm and createrepo-c"
    if subprocess.run([*AS_ROOT.split(), "true"], capture_output=True, check=False).returncode:
        return "rpm needs root, or a user namespace"
    return None


def unpacked():
    root = CACHE / "dnf-bookworm"
    if not (complete := root / "+".join(PACKAGES)).exists():
        shutil.rmtree(root, ignore_errors=True)
        root.mkdir(parents=True)
        with tempfile.TemporaryDirectory() as name:
            Path(name, "status").touch()
            debian.Archive(Path(name), Path(name, "status"), ["bookworm"]).download(PACKAGES, Path(name, "debs"))
            for deb in Path(name, "debs").iterdir():
                run("dpkg-deb", "--extract", deb, root)
        complete.touch()
    return root


class ScratchDnf:
    def __init__(self, machine):
        self.machine, root, programs = machine, machine.root, unpacked()
        libraries = f"{programs}/lib/x86_64-linux-gnu:{programs}/usr/lib/x86_64-linux-gnu"
        # Debian's rpm keeps its database in the home folder.
        start = (
            f"HOME={root}/root RPM_CONFIGDIR={programs}/usr/lib/rpm DNF_VAR_releasever=9 exec {AS_ROOT} "
            f"{programs}/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2 --library-path {libraries} {programs}/usr/bin"
        )
        machine.program("rpm", f'{start}/rpm --root={root} "$@"')
        machine.program("dnf-python", f'{start}/python3.11 -I {root}/below_root.py "$@"')
        machine.write("bin/dnf", f"#!{root}/bin/dnf-python\n").chmod(0o755)
        machine.write("below_root.py", BELOW_ROOT.format(root=root))
        machine.write("etc/dnf/dnf.conf", CONFIG.format(root=root))
        self.locks = machine.write("etc/dnf/plugins/versionlock.list", "")
        machine.write("etc/dnf/plugins/versionlock.conf", f"[main]\nenabled = 1\nlocklist = {self.locks}\n")
        plugin = programs / "usr/lib/python3/dist-packages/dnf-plugins/versionlock.py"
        machine.write("plugins/versionlock.py", plugin.read_text())

    def versions(self):
        listed = self.machine.host.run("rpm", "--query", "--all", "--queryformat=%{NAME} %{VERSION}\n").lines()
        return dict(map(str.split, listed))

    def upgrades(self):
        """What `dnf upgrade` would install."""
        return self.machine.host.run("dnf-python", "-I", "-c", UPGRADES).checked().split()
