import itertools

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._host import snapshot


def test_a_question_is_asked_once_within_a_snapshot_and_anew_outside_it():
    counter = itertools.count()
    read = snapshot.once(lambda _: next(counter))
    assert [read("a"), read("a")] == [0, 1]
    with snapshot.taken():
        assert [read("a"), read("b"), read("a")] == [2, 3, 2]
    with pytest.raises(KeyError), snapshot.taken():
        raise KeyError(read("a"))
    assert [read("a"), read("a")] == [5, 6]
