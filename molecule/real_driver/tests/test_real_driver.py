from tests.support.on_lab import gpu1, module, role

VERSION = "535.216.03"


def test_dkms_built_the_real_module_for_the_running_kernel():
    kernel = gpu1.sh("uname -r")
    assert f"nvidia-current/{VERSION}, {kernel}, x86_64: installed" in gpu1.sh("dkms status")
    assert gpu1.sh("modinfo -F version nvidia-current") == VERSION
    assert gpu1.sh("modinfo -F vermagic nvidia-current").startswith(kernel)


def test_the_pin_holds_through_dist_upgrade_with_a_newer_version_on_offer():
    before = gpu1.driver_packages()
    assert {before[name].partition("-")[0] for name in ("nvidia-kernel-dkms", "nvidia-smi", "libcuda1")} == {VERSION}
    unpinned = gpu1.sh("apt-get -s -o Dir::Etc::PreferencesParts=/var/empty dist-upgrade")
    assert "Inst nvidia-kernel-dkms" in unpinned, "without the pin there is nothing newer to move to"
    gpu1.sh("apt-get update; apt-get -y dist-upgrade")
    assert gpu1.driver_packages() == before


def test_facts_find_debians_renamed_module():
    facts = module("nvidia_gpu_facts", "gpu1")["ansible_facts"]["nvidia_gpu"]
    assert facts["driver"] == {
        "loaded": None,
        "installed": VERSION,
        "kernel_module": "proprietary",
        "cuda_version": None,
    }
    assert facts["devices"][0]["kernel_driver"] == "nouveau"


def test_with_nothing_stated_it_is_kept_and_a_reboot_is_due():
    run = role("nvidia_driver", "gpu1")
    assert not run.changed
    assert "A reboot is due: nouveau is in use" in run.said
