import base64
import hashlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import Refusal
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.host import Host
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.plan import Plan
from ansible_collections.gpufleet.cluster.plugins.module_utils._host.system import System
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages import openpgp, packages
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.apt import apt_plan, apt_sources
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.apt.apt_sources import Source
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.packages import Installed, Simulation

DEBIAN = Source("http://mirror/debian", "trixie", ("main", "contrib"), "/k.gpg")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.list", "deb [arch=amd64 signed-by=/k.gpg] http://mirror/debian trixie main contrib"),
        (
            "a.list",
            "#deb x y\r\n\tdeb [ signed-by=/k.gpg ]\thttp://mirror/debian trixie main contrib # x\r\ndeb-src x y",
        ),
        (
            "a.sources",
            "Types: deb\nURIs: http://mirror/debian\nSuites: trixie\nComponents: main contrib\nSigned-By: /k.gpg",
        ),
        (
            "a.sources",
            "types: deb deb-src\r\n# note\r\nuris: http://mirror/debian\r\nsuites: trixie\r\n"
            "components: main\r\n contrib\r\n"
            "signed-by: /k.gpg\r\n\r\nTypes: deb\r\nURIs: x\r\nSuites: y\r\nEnabled: no\r\n",
        ),
    ],
)
def test_both_formats_give_the_same_source(name, text):
    assert apt_sources.parse(name, text) == [DEBIAN]


@given(st.sets(st.sampled_from(["contrib", "non-free", "non-free-firmware"])))
def test_only_missing_components_are_added_and_only_to_debian(wanted):
    third_party = Source("http://vendor", "trixie", ("main",))
    text = apt_sources.missing_components([DEBIAN, third_party], {DEBIAN.place}, sorted(wanted))
    missing = tuple(sorted(wanted - {"contrib"}))
    assert apt_sources.parse("x.sources", text) == [Source(DEBIAN.uri, "trixie", missing, "/k.gpg")] * bool(missing)


@pytest.mark.parametrize("url", ["https://me:secret@mirror/x", "https://mirror/x y", "https://m\ndeb evil", "mirror"])
def test_a_url_cannot_carry_secrets_or_more_config(url):
    with pytest.raises(Refusal) as refusal:
        packages.base_url(url, "repo_url")
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("simulation", "message"),
    [
        (Simulation({"slurmd": "2"}, ()), "upgrade and restart slurmd"),
        (Simulation({}, ("trainer",)), "would remove trainer"),
        (Simulation({"libc6": "2"}, ()), "apt-mark unhold libc6"),
    ],
)
def test_side_effects_of_an_install_are_refused(monkeypatch, tmp_path, simulation, message):
    installed = {"slurmd": Installed("1"), "trainer": Installed("1"), "libc6": Installed("1", held=True)}
    monkeypatch.setattr(apt_plan.dpkg, "installed", lambda *_: installed)
    monkeypatch.setattr(apt_plan.Index, "simulate", lambda index, arguments: simulation)
    with pytest.raises(Refusal, match=message):
        apt_plan.Apt(Host(tmp_path), System("debian", "12", "x86_64"), tmp_path).install(
            Plan(), packages.any_version(["dkms"])
        )


def armor(data):
    return f"{openpgp.BEGIN}\r\nVersion: 1\r\n\r\n{base64.encodebytes(data).decode()}=abcd\r\n{openpgp.END}\r\n"


def key_packet(body):
    return b"\x99" + len(body).to_bytes(2, "big") + body


@given(st.binary(min_size=1, max_size=600))
def test_a_key_is_accepted_by_its_fingerprint_and_never_with_a_second_key(body):
    fingerprint = hashlib.sha1(key_packet(body)).hexdigest()
    rearmored = openpgp.verified(armor(key_packet(body) + b"\xcd\x02id"), fingerprint, "url")
    assert openpgp.verified(rearmored, fingerprint, "url") == rearmored
    with pytest.raises(Refusal, match="has the fingerprint"):
        openpgp.verified(armor(key_packet(body) + key_packet(body + b"!")), fingerprint, "url")


@given(st.one_of(st.text(), st.binary().map(armor)))
def test_anything_else_is_refused(text):
    with pytest.raises(Refusal):
        openpgp.verified(text, "00" * 20, "url")
