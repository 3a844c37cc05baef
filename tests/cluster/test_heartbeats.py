"""When a worker may call a sensor silent."""

import time

import pytest

from predinf_service.cluster.bridges import MISSING_SECONDS, RETIRED_SECONDS, Bridges
from predinf_service.cluster.records import Heartbeat


def beat(bridge, until, problem=None, session_began=0.0):
    return Heartbeat(bridge, until, problem, session_began, False, 0, 0)


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    return now


def test_the_log_is_complete_only_as_far_as_its_slowest_bridge(clock):
    bridges = Bridges()
    assert bridges.complete_until() is None
    bridges.note(beat("a", 100))
    bridges.note(beat("b", 90))
    assert bridges.complete_until() == 90
    bridges.note(beat("b", 100, problem="lost the broker"))
    assert bridges.complete_until() is None


def test_a_missing_bridge_is_a_fault_until_it_counts_as_retired(clock):
    bridges = Bridges()
    bridges.note(beat("gone", 0))
    assert bridges.relay("gone") == bridges.relay("alive") == "gone"
    for clock[0], expected in ((MISSING_SECONDS + 1, None), (RETIRED_SECONDS + 1, 7)):
        bridges.note(beat("alive", 7))
        assert bridges.complete_until() == expected
        assert bridges.relay("alive") == "alive"


def test_a_new_session_at_the_broker_is_noticed_once(clock):
    bridges = Bridges()
    noticed = [bridges.note(beat("a", 0, session_began=began)) for began in (5, 5, 9, 9, 0)]
    assert noticed == [False, False, True, False, False]
