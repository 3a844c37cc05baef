import pytest

from predinf_service.common.errors import UserError
from predinf_service.decode import Rules
from predinf_service.decode.availability import read_availability
from predinf_service.incidents.listing import IncidentQuery, list_groups, list_incidents
from predinf_service.incidents.mutes import Mute
from predinf_service.incidents.records import ExcerptReport
from tests.support.incidents import DAY, HOUR, MINUTE, Fleet

TOPICS = {"a/pump": ("power", "flow"), "b/door": ()}


@pytest.fixture
def fleet():
    return Fleet(TOPICS)


def test_a_notice_is_kept_but_nobody_is_told(fleet):
    fleet.start("b/door", severity="notice")
    fleet.wait(HOUR), fleet.end(), fleet.wait(HOUR)
    assert fleet.groups() == [["b/door"]]
    assert not fleet.sent and not fleet.manager.notifications.waiting


def test_a_notice_that_lingers_does_not_hold_up_the_end_of_an_alarm(fleet):
    fleet.start("a/pump/flow", severity="notice"), fleet.start("a/pump/power")
    fleet.wait(HOUR), fleet.end("a/pump/power"), fleet.wait(HOUR)
    assert fleet.events() == ["start", "end"]
    assert fleet.messages()[0]["reason"] == "a/pump/power: It is odd."


def test_a_restart_at_any_moment_tells_each_thing_once(fleet):
    for step in (lambda: fleet.start("b/door"), lambda: None, fleet.end, lambda: None):
        step()
        fleet.restart()
        fleet.wait(HOUR)
    assert fleet.events() == fleet.events("alarm") == ["start", "end"]
    assert [
        each.event for each in fleet.manager.notifications.for_target("phone")
    ] == fleet.events()


def test_a_report_that_comes_twice_counts_once(fleet):
    fleet.start("b/door")
    start = fleet.open["b/door"]
    for _ in range(2):
        fleet.manager.report(start, fleet.now)
        fleet.open["b/door"] = start
        fleet.end()
    assert fleet.events("alarm") == ["start", "end"]


def test_a_mute_holds_back_its_streams_alone_and_what_outlasts_it_is_told(fleet):
    fleet.manager.mute(Mute("a/pump", fleet.now + 5 * HOUR))
    fleet.restart()
    brief = fleet.start("a/pump/flow")
    fleet.end(), fleet.wait(HOUR)
    fleet.start("a/pump/power"), fleet.start("b/door"), fleet.wait(HOUR)
    assert brief.muted
    assert [each["stream"] for each in fleet.messages("alarm")] == ["b/door"]
    fleet.wait(8 * HOUR)
    assert [each["streams"] for each in fleet.messages()] == [["b/door"], ["a/pump/power"]]
    fleet.restart()
    assert not fleet.manager.mutes.by_filter


def test_an_alarm_that_is_muted_later_still_ends_on_mqtt_but_not_on_the_phone(fleet):
    fleet.start("b/door"), fleet.wait(HOUR)
    fleet.manager.mute(Mute("#", fleet.now + DAY))
    fleet.end(), fleet.wait(HOUR)
    assert fleet.events() == fleet.events("alarm") == ["start", "end"]
    assert len(fleet.manager.notifications.waiting) == 1


def test_an_acknowledged_group_stays_so_as_it_grows(fleet):
    fleet.manager.acknowledge(fleet.start("a/pump/flow").group)
    fleet.restart()
    assert fleet.start("a/pump/power").acknowledged
    assert not fleet.start("b/door").acknowledged


def test_the_history_is_bounded_and_notices_push_out_no_alarm_or_open_incident():
    fleet = Fleet(TOPICS, limit=3)
    lasting, alarm = fleet.start("a/pump/flow", severity="notice"), fleet.start("b/door")
    for _ in range(20):
        fleet.end("b/door"), fleet.wait(DAY)
        notice = fleet.start("b/door", severity="notice")
        fleet.manager.report(ExcerptReport("b/door", notice.alarm_id, "before", b"x"), fleet.now)
    fleet.restart()
    assert {lasting.id, alarm.id} < set(fleet.manager.history.incidents)
    assert len(fleet.manager.history.incidents) == len(fleet.groups()) == 6
    assert sum(key.startswith("excerpt") for key, row in fleet.stored.items() if row) == 4


def test_a_damaged_row_costs_only_itself(fleet):
    lost, kept = fleet.start("b/door"), fleet.start("a/pump/flow")
    fleet.wait(HOUR)
    fleet.stored[f"incident.{lost.id}"] = b"\xc1"
    assert fleet.restart() == 1
    assert list(fleet.manager.history.incidents) == [kept.id]
    fleet.end("b/door")
    assert fleet.events("alarm/b") == ["start", "end"]


def test_an_incident_that_its_stream_has_lost_is_ended(fleet):
    lost, kept = fleet.start("b/door"), fleet.start("a/pump/flow")
    for expected in (None, fleet.now + 4 * MINUTE):
        fleet.wait(2 * MINUTE), fleet.survey(open_ids={"a/pump/flow": kept.alarm_id})
        assert (lost.end, kept.end) == (expected, None)


def test_an_id_from_an_alarm_topic_is_taken_only_if_it_names_one_incident(fleet):
    first = fleet.start("b/door")
    assert fleet.manager.history.find(first.alarm_id) == [first]
    fleet.count = 0
    second = fleet.start("a/pump/flow")
    with pytest.raises(UserError, match=second.id):
        fleet.manager.history.find(first.alarm_id)


def test_listings_are_newest_first_and_can_be_narrowed(fleet):
    door = fleet.start("b/door", severity="notice")
    fleet.end(), fleet.wait(DAY)
    flow = fleet.start("a/pump/flow")
    fleet.wait(1)
    power = fleet.start("a/pump/power")
    everything = list(fleet.manager.history.incidents.values())
    for query, expected in [
        ({}, [power, flow, door]),
        ({"offset": 1, "limit": 1}, [flow]),
        ({"stream": "a/pump"}, [power, flow]),
        ({"stream": "+/+/flow"}, [flow]),
        ({"stream": "a/pu"}, []),
        ({"open": False}, [door]),
        ({"severity": "alarm", "search": "ODD flow"}, [flow]),
        ({"since": fleet.now - HOUR}, [power, flow]),
        ({"group": door.group}, [door]),
    ]:
        found = list_incidents(everything, IncidentQuery(**query))["incidents"]
        assert [each["id"] for each in found] == [each.id for each in expected], query
    groups = list(fleet.manager.history.grouper.groups.values())
    found = list_groups(everything, groups, IncidentQuery(stream="a/pump/power"))
    assert [(each.id, each.incidents) for each in found["groups"]] == [(flow.group, 2)]
    assert (found["total"], found["open_alarms"]) == (2, 1)


@pytest.mark.parametrize(
    ("topic", "payload", "retained", "said"),
    [
        (
            "zigbee2mqtt/plug/availability",
            b'{"state":"offline"}',
            False,
            ("zigbee2mqtt/plug", False),
        ),
        ("tele/plug/LWT", b"Offline", False, ("tele/plug", False)),
        ("shellies/s1/online", b"false", False, ("shellies/s1", False)),
        ("homie/pump/$state", b"lost", False, ("homie/pump", False)),
        ("spBv1.0/g/DDEATH/n/d", b"\x08\x01", False, ("spBv1.0/g/DDATA/n/d", False)),
        ("esp/status", b"online", True, ("esp", True)),
        ("esp/status", b"offline", True, None),
        ("pump/status", b"0", False, None),
        ("pump/status", b'{"state": 3}', False, None),
        ("pump/mode", b"offline", False, None),
    ],
)
def test_availability_messages(topic, payload, retained, said):
    assert read_availability(topic, payload, retained, Rules()) == said
