"""The planner against the lab's fake repositories. What a package can do is read from its files, not its name."""

from dataclasses import dataclass, replace
from unittest import mock

import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import Refusal
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.driver import driver_set
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.driver.choice import DriverRequirements
from ansible_collections.gpufleet.cluster.plugins.module_utils._nvidia.gpu import hardware
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.packages import Candidate, Installed
from lab.standins import drivers

VERSIONS = ["470.256.02", "535.247.01", "550.107.02", "570.211.01", "580.65.06", "580.95.05", "595.71.05", "620.70.06"]
STYLES = {
    "debian": lambda version: drivers.debian(drivers.Release(version)),
    "ubuntu": lambda version: drivers.ubuntu(drivers.Release(version, "0ubuntu1")),
    "ubuntu's own": lambda version: drivers.ubuntu(drivers.Release(version, "0ubuntu0.24.04.1"), own=True),
    "rpm": lambda version: drivers.rpm(drivers.Release(version, "1.el9", "3:")),
}
# Branches, kernel modules, and the last CUDA.
CARDS = {
    "K80": (range(471), {"proprietary"}, 11),
    "V100": (range(581), {"proprietary"}, 12),
    "T4": (range(999), {"open", "proprietary"}, 99),
    "H100": (range(525, 999), {"open", "proprietary"}, 99),
    "GH200": (range(525, 999), {"open"}, 99),
    "B200": (range(570, 999), {"open"}, 99),
}
FLOORS = {None: 0, "11.8": 450, "12.4": 525, "12.9": 525, "13.0": 580}
BYSTANDERS = {"nvidia-container-toolkit": "1.20.2-1", "libnvjitlink-12-4": "12.4.127-1", "nvidia-nsight": "2022.4.1-1"}


@dataclass(frozen=True)
class Item:
    candidate: Candidate
    driver: str
    gives: frozenset


def item(package, driver):
    files = {"usr/bin/nvidia-smi": "smi", "usr/lib/nvidia/fabric-version": "fabric"}
    gives = {files[path] for path in package.files if path in files}
    gives |= {package.files[path] for path in package.files if path.endswith("/prebuilt")}
    return Item(Candidate(package.name, package.version, "repo"), driver, frozenset(gives))


with mock.patch("lab.standins.kernels.module", lambda _, licence: "proprietary" if licence == "NVIDIA" else "open"):
    REPOSITORIES = {
        style: [item(package, version) for version in reversed(VERSIONS) for package in build(version)]
        for style, build in STYLES.items()
    }


@st.composite
def requests(draw):
    return {
        "gpus": draw(st.lists(st.sampled_from(["T4", "H100", *CARDS]), min_size=1, max_size=2)),
        "cuda": draw(st.sampled_from([None, *FLOORS])),
        "version": draw(st.none() | st.none() | st.sampled_from(["550", "580", "580.65.06", "595", "615", "620"])),
        "module": draw(st.sampled_from([None, None, "open", "proprietary"])),
    }


def allowed(request, version, module):
    branch, cuda = int(version[:3]), request["cuda"]
    return (
        version.startswith(request["version"] or "")
        and request["module"] in (None, module)
        and (module == "proprietary" or branch >= 515)
        and branch >= FLOORS[cuda]
        and all(
            branch in branches and module in modules and int((cuda or "0")[:2]) <= last_cuda
            for branches, modules, last_cuda in map(CARDS.get, request["gpus"])
        )
    )


def workable(items, fabric):
    gives = {version: {each for it in items if it.driver == version for each in it.gives} for version in VERSIONS}
    needed = {"smi", *["fabric"] * fabric}
    return {(at, module) for at in VERSIONS for module in ("open", "proprietary") if needed | {module} <= gives[at]}


def plan(request, installed, items, fabric):
    requirements = DriverRequirements.stated(
        map(hardware.identify, request["gpus"]), request["cuda"], request["version"], request["module"]
    )
    host = driver_set.PackageState(
        {name: Installed(version) for name, version in installed.items()}, fabrics=frozenset(["nvswitch"] * fabric)
    )
    return driver_set.decide(requirements, host, lambda _: [each.candidate for each in items], "there")


def applied(installed, transaction):
    assert not set(transaction.remove) & set(transaction.install)
    return {
        name: version for name, version in installed.items() if name not in transaction.remove
    } | transaction.install


@settings(max_examples=400)
@given(data=st.data(), style=st.sampled_from(sorted(STYLES)), wanted=requests(), fabric=st.booleans())
def test_a_plan_meets_every_constraint_a_refusal_means_none_could_and_then_nothing_is_left(data, style, wanted, fabric):
    repository, installed = REPOSITORIES[style], dict(BYSTANDERS)
    if former := data.draw(st.none() | st.sampled_from(sorted(workable(repository, fabric) - {(VERSIONS[0], "open")}))):
        earlier = {"gpus": ["T4"], "cuda": None, "version": former[0], "module": former[1]}
        installed = applied(
            installed, plan(earlier, installed, repository, fabric and data.draw(st.booleans())).transaction
        )
        extras = [each.candidate for each in repository if each.candidate.version.count(former[0]) and not each.gives]
        installed |= {
            candidate.name: candidate.version for candidate in data.draw(st.sets(st.sampled_from(extras), max_size=3))
        }
    dropped = data.draw(st.sets(st.sampled_from(VERSIONS), max_size=5))
    holes = data.draw(st.sets(st.sampled_from([each for each in repository if each.gives]), max_size=6))
    available = [
        each
        for each in repository
        if (each.driver not in dropped and each not in holes) or "direct" in each.candidate.name
    ]

    def on_host(packages):
        return [each for each in repository if packages.get(each.candidate.name) == each.candidate.version]

    # Fabric manager that is there moves along.
    had_fabric = any("fabric" in each.gives for each in on_host(installed))
    possible = workable(available, fabric or had_fabric) | workable(on_host(installed), fabric)
    try:
        decision = plan(wanted, installed, available, fabric)
    except Refusal:
        event("refused")
        assert [each for each in possible if allowed(wanted, *each)] == []
        return
    event("moved" if former and decision.reasons else "planned")
    chosen, after = (
        (str(decision.driver.version), decision.driver.kernel_module),
        applied(installed, decision.transaction),
    )
    assert allowed(wanted, *chosen)
    assert workable(on_host(after), fabric) == {chosen}
    assert {each.driver for each in on_host(after) if each.gives} == {chosen[0]}
    assert ("nvidia-fabricmanager-direct" in after) == any("fmdrv" in name for name in after)
    assert after.items() >= BYSTANDERS.items()
    assert set(decision.transaction.install) <= {each.candidate.name for each in available}
    again = plan(wanted, after, available, fabric)
    assert (again.driver, bool(again.transaction)) == (decision.driver, False)


T4 = {"gpus": ["T4"], "cuda": None, "version": None, "module": None}


def test_a_repository_without_fabric_manager_is_refused_for_a_switch():
    with pytest.raises(Refusal, match=r"needs fabric manager at exactly 580\.95\.05"):
        plan(T4, {}, [each for each in REPOSITORIES["debian"] if "fabric" not in each.gives], fabric=True)


@pytest.mark.parametrize(
    ("style", "version", "names"),
    [
        ("debian", "570", {"nvidia-fabricmanager-570"}),
        ("debian", "580", {"nvidia-fabricmanager"}),
        ("ubuntu's own", "580", {"nvidia-fabricmanager-580"}),
        ("rpm", "570", {"nvidia-fabric-manager"}),
        ("rpm", "620", {"nvidia-fabricmanager-direct", "libnvidia-fmdrv"}),
    ],
)
def test_fabric_managers_name_comes_from_the_index(style, version, names):
    install = plan({**T4, "version": version}, {}, REPOSITORIES[style], fabric=True).transaction.install
    assert {name for name in install if "fabric" in name or "fmdrv" in name} == names


def test_of_two_names_around_a_rename_one_is_taken():
    both = REPOSITORIES["ubuntu"] + [each for each in REPOSITORIES["ubuntu's own"] if "fabric" in each.gives]
    install = plan(T4, {"nvidia-fabricmanager-550": "550.107.02-0ubuntu1"}, both, fabric=True).transaction.install
    assert len([name for name in install if "fabric" in name]) == 1


@pytest.mark.parametrize(
    ("fabric", "present", "absent"),
    [("multi-node", "nvidia-imex", "nvidia-fabricmanager"), ("nvlink5", "nvlsm", "nvidia-imex")],
)
def test_blackwell_gets_imex_or_nvlsm(fabric, present, absent):
    requirements, host = (
        DriverRequirements.stated([hardware.identify("B200")], None, None, None),
        driver_set.PackageState({}, None, {fabric}),
    )
    install = driver_set.decide(
        requirements, host, lambda _: [each.candidate for each in REPOSITORIES["rpm"]], ""
    ).transaction.install
    assert (present in install, absent in install) == (True, False)


@pytest.mark.parametrize(
    ("enabled", "streams", "change"),
    [
        ("", ("nvidia-driver:580-open", "nvidia-driver:open-dkms"), {"nvidia-driver": "580-open"}),
        ("550-dkms", ("nvidia-driver:open-dkms",), {"nvidia-driver": "open-dkms"}),
        ("580-open", ("nvidia-driver:580-open",), {}),
        ("550-dkms", (), {"nvidia-driver": ""}),
        ("", (), {}),
    ],
)
def test_a_stream_is_switched_only_when_it_differs(enabled, streams, change):
    candidates = [replace(each.candidate, streams=streams) for each in REPOSITORIES["rpm"]]
    requirements = DriverRequirements.stated([hardware.identify("T4")], None, "580", None)
    assert (
        driver_set.decide(
            requirements, driver_set.PackageState({}, stream=enabled), lambda _: candidates, ""
        ).transaction.streams
        == change
    )


def test_the_persistence_daemon_moves_along_where_ubuntu_gives_it_a_package_of_its_own():
    repository = REPOSITORIES["ubuntu"]
    installed = applied({}, plan({**T4, "version": "550"}, {}, repository, False).transaction)
    assert "nvidia-compute-utils-550" in installed
    assert "nvidia-persistenced" in plan({**T4, "version": "580"}, installed, repository, False).transaction.install


def test_an_older_version_than_a_streams_kernel_module_takes_the_stream_and_hotfixes():
    def listed(candidate):
        in_stream = not candidate.name.startswith("kmod-") or "580.95.05" in candidate.version
        return replace(candidate, streams=("nvidia-driver:580-open",) if in_stream else ())

    requirements, candidates = (
        DriverRequirements.stated([hardware.identify("T4")], None, "580.65.06", None),
        REPOSITORIES["rpm"],
    )
    planned = driver_set.decide(
        requirements, driver_set.PackageState({}), lambda _: [listed(each.candidate) for each in candidates], ""
    )
    assert (planned.transaction.streams, planned.transaction.hotfixes) == ({"nvidia-driver": "580-open"}, ["repo"])


def ubuntus(version, desktop=False):
    with mock.patch("lab.standins.kernels.module", return_value=""):
        packages = drivers.ubuntu(drivers.Release(version, "0ubuntu0.24.04.1"), own=True, desktop=desktop)
        return [Candidate(package.name, package.version, "repo") for package in packages]


@pytest.mark.parametrize(
    ("installed", "data_centre", "version", "module"),
    [
        ({}, True, None, "nvidia-dkms-580-server-open"),
        ({}, False, None, "nvidia-dkms-580-open"),
        ({}, True, "580.142", "nvidia-dkms-580-open"),
        ({"nvidia-dkms-550": "550.120-0ubuntu0.24.04.1"}, True, "580", "nvidia-dkms-580-open"),
        ({"nvidia-dkms-550": "550.120-0ubuntu0.24.04.1"}, True, "570", "nvidia-dkms-570-open"),
        ({"nvidia-dkms-550-server": "550.90.07-0ubuntu0.24.04.1"}, False, "580", "nvidia-dkms-580-server-open"),
        ({"nvidia-dkms-550": "550.90.07-0ubuntu1"}, True, "580", "nvidia-dkms-580-server-open"),
    ],
    ids=["data centre", "workstation", "only there", "desktop stays", "also in a tie", "server stays", "NVIDIA's"],
)
def test_ubuntus_flavour_is_the_installed_one_or_else_that_for_the_cards(installed, data_centre, version, module):
    candidates = [
        *ubuntus("580.142", True),
        *ubuntus("580.126.20"),
        *ubuntus("570.211.01", True),
        *ubuntus("570.211.01"),
    ]
    host = driver_set.PackageState({name: Installed(at) for name, at in installed.items()}, data_centre=data_centre)
    requirements = DriverRequirements.stated([hardware.identify("H100")], None, version, None)
    install = driver_set.decide(requirements, host, lambda _: candidates, "").transaction.install
    assert next(iter(install)) == module
    assert {"-server" in name for name in install} == {"-server" in module}


def test_nvidia_utils_580_is_needed_from_ubuntus_repository_and_not_from_nvidias():
    def without_utils(style):
        return [each for each in REPOSITORIES[style] if not each.candidate.name.startswith("nvidia-utils-580")]

    request = {**T4, "version": "580"}
    installed = applied({}, plan(request, {}, without_utils("ubuntu"), False).transaction)
    assert "libnvidia-compute-580" in installed
    assert not plan(request, installed, [], False).transaction
    desktop = [
        Item(candidate, "", frozenset())
        for candidate in ubuntus("580.142", True)
        if candidate.name != "nvidia-utils-580"
    ]
    with pytest.raises(Refusal, match="needs nvidia-utils-580"):
        plan(request, {}, desktop, False)
