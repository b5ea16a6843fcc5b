import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.errors import Refusal
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm import hostlist
from ansible_collections.gpufleet.cluster.plugins.module_utils._slurm.client import slurm_cli


def test_zero_padding_survives():
    assert hostlist.fold(["compute-002", "compute-001"]) == "compute-[001-002]"
    assert hostlist.expand("compute-[001-002]") == ["compute-001", "compute-002"]


def test_several_ranges_and_separators():
    assert hostlist.expand("r[1-2]n[9-10], big\nr1n9") == ["r1n9", "r1n10", "r2n9", "r2n10", "big"]


@given(st.sets(st.from_regex(r"(g|gpu-|r1n)[019]{0,3}", fullmatch=True)))
def test_folding_loses_no_name(names):
    assert sorted(hostlist.expand(hostlist.fold(names))) == sorted(names)


@pytest.mark.parametrize(
    "text", ["g[1-", "g[3-1]", "g[1--2]", "g1;reboot", "g1=x", "g[1-99999999999]", "a[1-999]b[1-999]", "ALL", "-a"]
)
def test_bad_and_huge_lists_are_refused_quickly(text):
    started = time.monotonic()
    with pytest.raises(Refusal):
        slurm_cli.names_in([text])
    assert time.monotonic() - started < 1
