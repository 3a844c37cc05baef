from collections import Counter

import pytest

from predinf_service.cluster.placement import SLOTS, Placement, assign
from predinf_service.cluster.settings import ALL_LEVELS


@pytest.mark.parametrize(
    "pattern",
    [
        "plant/{}/temperature",
        "sensor{}",
        "{:06x}/state",
        "plant/{}",
        "meters/meter{}",
        "z2m/0x{:016x}",
    ],
)
def test_numbered_topics_spread_evenly(pattern):
    places = [Placement(32, "predinf/in/").locate(pattern.format(i)) for i in range(32_000)]
    partitions = Counter(partition for partition, _ in places)
    assert set(partitions) == set(range(32))
    assert max(partitions.values()) < 1_150
    assert len(set(places)) == 32 * SLOTS


@pytest.mark.parametrize(
    ("levels", "topics"),
    [
        (0, ["freezer/power", "freezer/probe", "predinf/in/freezer/door"]),
        (0, ["site/air7/co2", "site/air7/pm25", "site/air7/temperature"]),
        (0, ["tele/plug_A1B234/SENSOR", "tele/plug_A1B234/STATE"]),
        (1, ["attic/sensor/heat/state", "attic/switch/fan/state"]),
    ],
)
def test_a_devices_topics_are_placed_together(levels, topics):
    assert len({Placement(32, "predinf/in/", levels).locate(topic) for topic in topics}) == 1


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
    assert Placement(32, "predinf/in/", ALL_LEVELS).locate("hall/door") == (30, 61)
