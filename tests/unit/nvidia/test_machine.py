"""What is read from /sys, /lib/modules and DKMS's folders, on made-up trees."""

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import Refusal
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.host import Host
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.driver import dkms, module_files
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.gpu import kernel


@pytest.fixture
def write(tmp_path):
    def write_(path, content=""):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_bytes(content if isinstance(content, bytes) else content.encode())

    return write_


def gpu(device, **more):
    return {"vendor": "0x10de", "device": device, "class": "0x030200", **more}


SWITCH = {"vendor": "0x10de", "device": "0x22a3", "class": "0x068000"}
NETWORK_CARD = {"vendor": "0x15b3", "device": "0x1021", "class": "0x020700", "vpd": b"\x82\x10\x00ConnectX-7"}
BRIDGE = {**NETWORK_CARD, "vpd": b"\x90\xff\x00SMDL=SW_MNG\x78"}
GRACE_PORT = {"vendor": "0x10de", "device": "0x22b2", "class": "0x060400"}
EFA = {"vendor": "0x1d0f", "device": "0xefa1", "class": "0x020000"}


@pytest.fixture
def machine(tmp_path, write):
    def machine_(*functions):
        for slot, function in enumerate(functions):
            folder = f"sys/bus/pci/devices/0000:{slot:02x}:00.0"
            for name, content in function.items():
                write(f"{folder}/{name}", content)
            if "guest" in function:
                (tmp_path / folder / "driver").symlink_to("../vfio-pci")
        return kernel.read(Host(tmp_path))

    return machine_


BOARDS = {
    "HGX H100": ([gpu("0x2330"), SWITCH], "nvswitch"),
    "bridged A40s": ([gpu("0x2235"), gpu("0x2235")], None),
    "a guest's switch": ([gpu("0x2330"), {**SWITCH, "guest": ""}], None),
    "HGX B200 with no mlx5_ib": ([gpu("0x2901"), NETWORK_CARD, BRIDGE], "nvlink5"),
    "HGX B200 168GB": ([gpu("0x2909"), NETWORK_CARD, BRIDGE], "nvlink5"),
    "an HGX board newer than the table": ([gpu("0x3501"), BRIDGE], "nvlink5"),
    "a newer HGX board on NVIDIA's CPU": ([GRACE_PORT, gpu("0x3501"), BRIDGE], "nvlink5"),
    "a guest's bridge": ([gpu("0x2909"), {**BRIDGE, "guest": ""}], None),
    "one B200 in a guest": ([gpu("0x2901"), NETWORK_CARD], None),
    "a newer card on its own": ([gpu("0x3501"), NETWORK_CARD], None),
    "GB200": ([gpu("0x2941"), NETWORK_CARD], "multi-node"),
    "GB300 in a guest": ([gpu("0x31c3"), NETWORK_CARD], "multi-node"),
    "a tray newer than the table": ([GRACE_PORT, gpu("0x3041"), NETWORK_CARD], "multi-node"),
    "GH200": ([GRACE_PORT, gpu("0x2342")], None),
    "an RTX PRO 6000 on Grace": ([GRACE_PORT, gpu("0x2bb5")], None),
    "a GB10 desktop": ([{**GRACE_PORT, "device": "0x22ce"}, gpu("0x2e12")], None),
}


@pytest.mark.parametrize(("functions", "fabric"), BOARDS.values(), ids=BOARDS)
def test_the_fabric_is_seen_without_any_module(machine, functions, fabric):
    assert machine(*functions).fabric == fabric


@pytest.mark.parametrize(("subsystem", "sliced"), [("0x1733", True), ("0x16ca", False)])
def test_a_slice_of_an_l4_needs_grid(machine, subsystem, sliced):
    assert machine(gpu("0x27b8", subsystem_device=subsystem)).needs_grid == sliced


@pytest.mark.parametrize(
    ("card", "path", "content", "policy", "modules"),
    [
        (NETWORK_CARD, "lib/modules/k/modules.symbols", "ib_register_peer_memory_client", "auto", ["nvidia-peermem"]),
        (NETWORK_CARD, "lib/modules/k/modules.symbols", "ib_register_peer_memory_client", "never", []),
        (NETWORK_CARD, "lib/modules/k/modules.symbols", "ib_register_client", "auto", []),
        (EFA, "lib/modules/k/modules.symbols", "ib_register_peer_memory_client", "auto", []),
        (EFA, "lib/modules/k/modules.dep", "extra/efa_nv_peermem.ko:", "auto", ["efa_nv_peermem"]),
        (EFA, "sys/module/nvidia_peermem/refcnt", "0", "auto", ["nvidia-peermem"]),
        (EFA, "etc/modules-load.d/gpufleet-nvidia.conf", "nvidia-peermem", "auto", ["nvidia-peermem"]),
        (EFA, "nothing", "", "always", ["nvidia-peermem"]),
    ],
)
def test_peer_memory(tmp_path, write, machine, card, path, content, policy, modules):
    write(path, content)
    assert module_files.peer_modules(Host(tmp_path), machine(gpu("0x2330"), card), "k", policy) == modules


def test_the_next_kernel_is_the_newest_with_an_image(tmp_path, write):
    for path in ("5.14.0-70.el9/vmlinuz", "5.14.0-503.el9/vmlinuz", "5.14.0-600.el9/extra/nvidia.ko"):
        write(f"lib/modules/{path}")
    assert kernel.next_release(Host(tmp_path)) == "5.14.0-503.el9"


@pytest.mark.parametrize(
    ("on_ubuntu", "config", "path"),
    [
        (False, "", "var/lib/dkms/mok.pub"),
        (True, "# mok_certificate=/x\n", "var/lib/shim-signed/mok/MOK.der"),
        (True, 'mok_certificate="/root/site.der"\r\n', "root/site.der"),
    ],
)
def test_secure_boot_passes_only_with_dkms_key_enrolled(tmp_path, write, on_ubuntu, config, path):
    write("etc/dkms/framework.conf", config)
    write("sys/kernel/security/lockdown", "[none] integrity confidentiality")
    dkms.check_signing(Host(tmp_path), on_ubuntu)
    write("sys/kernel/security/lockdown", "none [integrity] confidentiality")
    with pytest.raises(Refusal, match="Install dkms"):
        dkms.check_signing(Host(tmp_path), on_ubuntu)
    write(path, b"0\x82ours")
    write("sys/firmware/efi/mok-variables/MokListRT", b"\xa1Y0\x82theirs")
    with pytest.raises(Refusal, match=f"Run `mokutil --import /{path}`"):
        dkms.check_signing(Host(tmp_path), on_ubuntu)
    write("sys/firmware/efi/mok-variables/MokListRT", b"\xa1Y0\x82theirs\xa1Y0\x82ours")
    dkms.check_signing(Host(tmp_path), on_ubuntu)


def test_a_builds_telling_lines_and_not_an_older_builds(tmp_path, write):
    log = "cc -Werror=format -Wno-error x.c\n" * 500 + "x.c:3: error: no field\n" * 3 + "make: *** [x.o] Error 1\n"
    write("var/lib/dkms/nvidia/580.95.05/build/make.log", log)
    assert dkms.build_errors(Host(tmp_path)).splitlines()[2:] == ["x.c:3: error: no field", "make: *** [x.o] Error 1"]
    assert dkms.build_errors(Host(tmp_path), since=2e9) == ""
