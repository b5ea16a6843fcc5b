import subprocess
from types import SimpleNamespace

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import Refusal
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.host import Host
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.plan import Plan
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.driver import compiler
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.packages import Candidate

RELEASE = "6.8.0-60-generic"
HWE = "x86_64-linux-gnu-gcc-12 (Ubuntu 12.3.0-1ubuntu1~22.04) 12.3.0"
BUILDERS = [
    (HWE, "12"),
    ("gcc (Ubuntu 11.4.0-1ubuntu1~22.04) 11.4.0", "11"),
    ("aarch64-linux-gnu-gcc-13 (Ubuntu 13.3.0-6ubuntu2~24.04) 13.3.0", "13"),
    ("Ubuntu clang version 18.1.3 (1ubuntu1)", None),
]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def config(builder):
    return f'# Linux/x86 6.8.12 Kernel Configuration\nCONFIG_CC_VERSION_TEXT="{builder}"\nCONFIG_CC_IS_GCC=y\n'


@pytest.mark.parametrize("place", [f"boot/config-{RELEASE}", f"lib/modules/{RELEASE}/build/.config"])
@pytest.mark.parametrize(("builder", "major"), BUILDERS)
def test_the_compiler_is_read_from_the_kernels_config(tmp_path, place, builder, major):
    write(tmp_path / place, config(builder))
    assert compiler.gcc_major(Host(tmp_path), RELEASE) == major


def test_the_banner_tells_of_the_running_kernel_only(tmp_path):
    write(tmp_path / "proc/version", f"Linux version {RELEASE} (buildd@lcy02) ({HWE}, GNU ld (GNU Binutils) 2.38) #63")
    assert (compiler.gcc_major(Host(tmp_path), RELEASE), compiler.gcc_major(Host(tmp_path), "6.8.0-61-generic")) == (
        "12",
        None,
    )


@pytest.mark.parametrize(
    ("builder", "programs", "added"),
    [
        (HWE, "gcc-12 g++-12", " CC=gcc-12 CXX=g++-12"),
        (BUILDERS[1][0], "gcc-11 gcc-12", " CC=gcc-11"),
        (HWE, "gcc-11", ""),
        (BUILDERS[3][0], "gcc-18 gcc-", ""),
    ],
)
def test_dkms_is_given_the_kernels_compiler_where_it_is_installed(tmp_path, builder, programs, added):
    write(tmp_path / ".config", config(builder))
    (tmp_path / "sed").symlink_to("/bin/sed")
    for program in programs.split():
        (tmp_path / program).symlink_to("/bin/true")
    script = f'MAKE[0]="make modules"\n{{ {compiler.DKMS_TEXT} }} >/dev/null\nprintf %s "${{MAKE[0]}}"'
    environment = {"PATH": str(tmp_path), "kernel_source_dir": str(tmp_path)}
    assert subprocess.check_output(["/bin/bash", "-c", script], env=environment, text=True) == f"make modules{added}"


def apt(root, installed, main, universe=""):
    available = main.split()
    return SimpleNamespace(
        host=Host(root),
        has=lambda name: name in installed.split(),
        candidates=lambda names: [Candidate(name, "1", "") for name in names if name in available],
        add_components=lambda _, components: available.extend(universe.split() if "universe" in components else []),
        complaints="",
    )


@pytest.fixture
def root(tmp_path):
    write(tmp_path / f"boot/config-{RELEASE}", config(HWE))
    return tmp_path


def test_what_is_lacking_is_installed_and_dkms_is_told(root):
    plan = Plan()
    assert compiler.add(plan, apt(root, "gcc", "gcc-12", "g++-12"), [RELEASE], False) == ["gcc-12", "g++-12"]
    assert set(plan.files) == {"/etc/dkms/nvidia.conf", "/etc/dkms/nvidia-srv.conf"}


def test_a_compiler_that_no_repository_has_refuses_a_first_build_and_warns_of_a_later_one(root):
    with pytest.raises(Refusal, match=rf"No repository has g\+\+-12, gcc-12, and gcc 12 built the kernel {RELEASE}"):
        compiler.add(Plan(), apt(root, "", "gcc"), [RELEASE], has_built=False)
    plan = Plan()
    assert compiler.add(plan, apt(root, "gcc", ""), [RELEASE], has_built=True) == []
    assert "may fail to build" in plan.warnings[0]


@pytest.mark.parametrize(("theirs", "warnings"), [("POST_BUILD=sign.sh\n", 1), ('MAKE[0]="make CC=gcc-12"\n', 0)])
def test_the_sites_own_dkms_file_stays(root, theirs, warnings):
    write(root / "etc/dkms/nvidia.conf", theirs)
    plan = Plan()
    compiler.add(plan, apt(root, "gcc gcc-12 g++-12", ""), [RELEASE], False)
    assert (list(plan.files), len(plan.warnings)) == (["/etc/dkms/nvidia-srv.conf"], warnings)
