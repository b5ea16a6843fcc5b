"""The real apt and dpkg on a root folder of their own, with made-up packages."""

import os
import shutil
import subprocess

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.host import Host

# A script kills dpkg if the file `die-PACKAGE-SCRIPT` is there, as a loss of power would, and fails for `fail-...`.
SCRIPT = """#!/bin/sh
echo "{name} {script} $1" >> {root}/scripts.log
if rm {root}/die-{name}-{script} 2>/dev/null; then kill -9 $PPID; exit 1; fi
! test -e {root}/fail-{name}-{script}
"""
# Installs Docker, and kills dpkg as it opens docker.io's file. By then containerd is unpacked.
POWER_LOSS = """folder=$(mktemp -d)
echo '#!/bin/sh
case "$*" in *docker.io_*) kill -9 $PPID; exit 1 ;; esac
exec /usr/bin/dpkg-deb "$@"' > $folder/dpkg-deb
chmod +x $folder/dpkg-deb
apt-get -y --no-install-recommends -oDPkg::Path=$folder:$PATH install docker.io || true
rm -r $folder
"""
CONFIG = """Dir "{root}/";
Dir::State::status "{root}/var/lib/dpkg/status";
Dir::Bin::dpkg "{root}/bin/dpkg";
APT::Sandbox::User "root";
Dpkg::Use-Pty "false";
"""
FOLDERS = (
    "bin repo etc/apt/apt.conf.d etc/apt/preferences.d etc/apt/sources.list.d var/log/apt var/lib/apt/lists/partial "
    "var/cache/apt/archives/partial var/lib/dpkg/updates var/lib/dpkg/info"
)


class ScratchApt:
    def __init__(self, root):
        self.root = root
        for folder in FOLDERS.split():
            (root / folder).mkdir(parents=True)
        (root / "var/lib/dpkg/status").touch()
        (root / "scripts.log").touch()
        (root / "apt.conf").write_text(CONFIG.format(root=root))
        (root / "etc/apt/sources.list").write_text(f"deb [trusted=yes] file:{root}/repo ./\n")
        alone = f"--root={root} --log={root}/var/log/dpkg.log --force-script-chrootless,not-root,unsafe-io"
        self.program("dpkg", f'exec {shutil.which("dpkg")} {alone} "$@"')
        self.program("dpkg-query", f'exec {shutil.which("dpkg-query")} --admindir={root}/var/lib/dpkg "$@"')
        self.environment = {
            "APT_CONFIG": f"{root}/apt.conf",
            "PATH": f"{root}/bin:{os.environ['PATH']}:/usr/sbin:/sbin",
        }
        self.host = Host(root, dict(self.environment), is_root=True)

    def program(self, name, text):
        (self.root / "bin" / name).write_text(f"#!/bin/sh\n{text}\n")
        (self.root / "bin" / name).chmod(0o755)

    def sh(self, command, check=True):
        done = subprocess.run(
            ["sh", "-ec", command], env=self.environment, cwd=self.root, capture_output=True, text=True, timeout=60
        )
        assert done.returncode == 0 or not check, done.stdout + done.stderr
        return done.stdout + done.stderr

    def add_package(self, name, version="1", depends="", triggers=""):
        control = self.root / "build" / f"{name}_{version}" / "DEBIAN"
        control.mkdir(parents=True)
        control.chmod(0o755)
        (control.parent / f"{name}.file").write_text(version)
        fields = {"Package": name, "Version": version, "Architecture": "all", "Depends": depends}
        fields |= {"Maintainer": "Lab <lab@example.org>", "Description": "made up"}
        (control / "control").write_text("".join(f"{key}: {value}\n" for key, value in fields.items() if value))
        if triggers:
            (control / "triggers").write_text(f"{triggers}\n")
        for script in ("preinst", "postinst", "prerm", "postrm"):
            (control / script).write_text(SCRIPT.format(name=name, script=script, root=self.root))
            (control / script).chmod(0o755)
        self.sh(f"dpkg-deb -Znone --build {control.parent} repo/{name}_{version}.deb")

    def publish(self):
        self.sh("cd repo; apt-ftparchive packages . > Packages; apt-get -qq update")

    def interrupt(self, command, package, script):
        flag = self.root / f"die-{package}-{script}"
        flag.touch()
        self.sh(command, check=False)
        assert not flag.exists(), f"{command} never ran that script"

    def states(self):
        listed = self.sh("dpkg-query --show --showformat='${Package} ${db:Status-Status} ${Version}\\n'")
        rows = (line.split(" ", 1) for line in listed.splitlines())
        return {name: state for name, state in rows if not state.startswith(("not-installed", "config-files"))}

    def scripts(self):
        return (self.root / "scripts.log").read_text().splitlines()
