from ansible_collections.gpufleet.cluster.plugins.module_utils._host import wording


def test_a_list_of_names_says_how_many_it_leaves_out():
    assert [wording.some("abcdefg"), wording.some("h")] == ["a, b, c, d, e and 2 more", "h"]


def test_a_list_ends_with_its_rest_only_if_there_is_one():
    rests = [wording.rest(count, "host") for count in (-3, 0, 1, 1800)]
    assert rests == [[], [], ["and 1 more host"], ["and 1,800 more hosts"]]
