import itertools

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._host.host import Host, once


def test_a_question_is_asked_once_within_a_snapshot_and_anew_outside_it(tmp_path):
    host, counter = Host(tmp_path), itertools.count()
    read = once(lambda *_: next(counter))
    assert [read(host, "a"), read(host, "a")] == [0, 1]
    with host.snapshot():
        assert [read(host, "a"), read(host, "b"), read(host, "a")] == [2, 3, 2]
    with pytest.raises(KeyError), host.snapshot():
        raise KeyError(read(host, "a"))
    assert [read(host, "a"), read(host, "a")] == [5, 6]
