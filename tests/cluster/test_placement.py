from collections import Counter

import pytest

from predinf_service.cluster.placement import SLOTS, Placement, assign


@pytest.mark.parametrize("pattern", ["plant/{}/temperature", "sensor{}", "{:06x}/state"])
def test_numbered_topics_spread_evenly(pattern):
    places = [Placement(32, "predinf/in/").locate(pattern.format(i)) for i in range(32_000)]
    partitions = Counter(partition for partition, _ in places)
    assert set(partitions) == set(range(32))
    assert max(partitions.values()) < 1_150
    assert len(set(places)) == 32 * SLOTS


def test_both_ways_into_a_stream_lead_to_one_place():
    placement = Placement(32, "predinf/in/")
    assert placement.locate("predinf/in/hall/door") == placement.locate("hall/door")


@pytest.mark.parametrize("workers", [1, 2, 3, 5, 32, 40])
def test_every_partition_gets_an_owner_and_the_shares_are_even(workers):
    names = [f"worker{i}" for i in range(workers)]
    owners = assign(32, names)
    assert set(owners) == set(range(32))
    shares = [list(owners.values()).count(name) for name in names]
    assert max(shares) - min(shares) <= 1
    assert owners == assign(32, names[::-1])


def test_a_new_worker_moves_little_more_than_its_share():
    before = assign(256, [f"worker{i}" for i in range(7)])
    after = assign(256, [f"worker{i}" for i in range(8)])
    assert 32 <= sum(before[partition] != after[partition] for partition in before) <= 52


def test_stored_state_is_found_where_earlier_releases_put_it():
    assert Placement(32, "predinf/in/").locate("hall/door") == (30, 61)
