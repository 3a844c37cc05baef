import pytest

from predinf_service.incidents.devices import split_device
from predinf_service.incidents.groups import group_past
from tests.support.incidents import DAY, HOUR, MINUTE, Fleet

ROOMS = [f"z/{room}_climate" for room in ("hall", "bath", "office", "attic")]
PLUGS = [f"z/{thing}_plug" for thing in ("freezer", "oven", "fridge")]
HOME = {
    **dict.fromkeys(ROOMS, ("temperature", "humidity")),
    **dict.fromkeys(PLUGS, ("power", "energy")),
    "z/freezer_probe": ("temperature",),
    "z/plug_a": ("power",),
    "z/plug_b": ("power", "energy"),
    "meters/water": ("total",),
    "demo/door": (),
    "demo/valve": (),
}


@pytest.fixture
def home():
    return Fleet(HOME)


@pytest.mark.parametrize(
    ("name", "topic", "device"),
    [
        ("z/plug/child_lock", "z/plug", "z/plug"),
        ("tele/plug/SENSOR/ENERGY/Power", "tele/plug/SENSOR", "tele/plug"),
        ("rtl/Acurite/12/temperature_C", "rtl", "rtl/Acurite/12"),
        ("home/fridge/power", "home/fridge/power", "home/fridge"),
        ("home/fridge", "predinf/in/home/fridge", "home/fridge"),
        ("temperature", "temperature", "temperature"),
    ],
)
def test_a_streams_device(name, topic, device):
    assert split_device(name, topic)[0] == device


def outage(home):
    """Fast devices are missed first, and slow ones half an hour later."""
    for plug in PLUGS:
        home.go_silent(f"{plug}/power", 300), home.go_silent(f"{plug}/energy", 300)
        home.wait(100)
    home.wait(20 * MINUTE)
    for room in ROOMS:
        home.go_silent(f"{room}/temperature")
        home.wait(MINUTE)


def test_an_outage_is_told_once_at_its_start_and_once_at_its_end(home):
    outage(home)
    home.wait(HOUR)
    home.end()
    home.start(f"{PLUGS[0]}/energy")  # The jump in a counter on its first reading back.
    home.end()
    home.wait(HOUR)
    start, end = home.messages()
    assert (start["event"], start["reason"]) == ("start", "3 devices under z went silent.")
    assert (end["event"], end["id"], len(end["streams"])) == ("end", start["id"], 10)
    assert end["reason"].startswith("7 devices under z went silent. Over after ")
    assert len(home.manager.notifications.waiting) == 2


def test_an_old_fault_or_an_old_silence_does_not_swallow_an_outage(home):
    home.start("z/fridge_plug/power", cadence=300)
    home.go_silent("z/freezer_probe/temperature")
    home.wait(5 * HOUR)
    home.end("z/fridge_plug/power")
    outage(home)
    assert len(home.groups()) == 3
    assert home.events().count("start") == 3


def test_rooms_that_cool_over_hours_are_one_event_and_a_restart_does_not_split_it(home):
    for room in ROOMS:
        home.start(f"{room}/temperature", change=-1)
        home.wait(50 * MINUTE)
        home.restart()
    home.start(f"{ROOMS[0]}/humidity")
    assert (len(home.groups()), home.events()) == (1, ["start"])


def test_unlike_devices_with_a_word_in_common_watch_one_thing(home):
    home.start("z/freezer_plug/power", "stuck", 300)
    home.wait(3 * HOUR)
    home.start("z/freezer_probe/temperature")
    assert len(home.groups()) == 1


@pytest.mark.parametrize("source_first", [True, False])
def test_linked_streams_are_one_event(home, source_first):
    starts = [("demo/valve", ()), ("meters/water/total", ("demo/valve",))]
    for name, linked in starts[:: 1 if source_first else -1]:
        home.start(name, linked=linked)
        home.wait(HOUR)
    assert len(home.groups()) == 1


@pytest.mark.parametrize(
    ("first", "second", "apart", "change"),
    [
        ("demo/door", "demo/valve", 0, 1),
        ("z/oven_plug/power", "meters/water/total", 0, 1),
        ("z/oven_plug/power", "z/hall_climate/temperature", 0, 1),
        ("z/oven_plug/power", "z/fridge_plug/power", 0, -1),
        ("z/oven_plug/power", "z/fridge_plug/power", 4 * HOUR, 1),
        ("z/oven_plug/power", "z/oven_plug/energy", 2 * DAY, 1),
        ("z/plug_a/power", "z/plug_b/energy", 0, 1),
    ],
)
def test_unrelated_faults_stay_apart(home, first, second, apart, change):
    home.start(first)
    home.wait(apart)
    home.start(second, change=change)
    home.wait(HOUR)
    assert home.events() == ["start", "start"]


def test_chance_does_not_chain_a_large_fleet_into_one_endless_event():
    fleet = Fleet({f"site/pump{i}": ("power",) for i in range(2000)})
    for i in range(50):
        fleet.start(f"site/pump{i}/power")
        fleet.wait(10 * MINUTE)
    assert len(fleet.groups()) == 50


def test_a_crowd_is_one_event_whatever_its_topics():
    fleet = Fleet({f"shelly{i}": ("power",) for i in range(100)})
    for i in range(100):
        fleet.go_silent(f"shelly{i}/power")
    fleet.wait(HOUR)
    assert [message["reason"] for message in fleet.messages()] == ["100 devices went silent."]


def test_groups_that_prove_to_be_one_are_merged_and_each_start_has_its_end(home):
    home.start(f"{ROOMS[0]}/humidity"), home.start(f"{ROOMS[1]}/temperature", change=-1)
    home.wait(10 * MINUTE)
    home.start(f"{ROOMS[0]}/temperature", change=-1)
    home.restart()
    home.end()
    home.wait(HOUR)
    assert len(home.groups()) == 1
    ids = [[m["id"] for m in home.messages() if m["event"] == e] for e in ("start", "end")]
    assert len(ids[0]) == 2 and sorted(ids[0]) == sorted(ids[1])


def test_a_fault_that_flaps_is_one_event(home):
    for _ in range(5):
        home.start("demo/valve")
        home.wait(10 * MINUTE)
        home.end()
        home.wait(10 * MINUTE)
    home.wait(HOUR)
    assert home.events() == ["start", "end"]


def test_a_recording_is_grouped_as_it_was_live(home):
    outage(home)
    home.wait(HOUR)
    home.end()
    for name in ("z/oven_plug/power", "z/oven_plug/energy", "demo/door"):
        home.wait(HOUR)
        home.start(name)
    incidents = list(home.manager.history.incidents.values())
    live = [each.group for each in incidents]
    assert len(group_past(incidents)) == 3
    assert [each.group for each in incidents] == live


def test_a_gateways_own_word_raises_the_alarm_early_and_the_silences_join_it(home):
    last_reading = home.now
    home.say("z", online=False)
    home.wait(10), home.survey({"z": last_reading})
    assert not home.groups()
    home.restart()
    home.wait(20), home.survey({"z": last_reading})
    home.wait(20 * MINUTE)
    assert [message["reason"] for message in home.messages()] == ["z went offline."]
    outage(home)
    home.say("z", online=True), home.end()
    home.wait(HOUR)
    assert home.messages()[1]["reason"].startswith("7 devices under z went silent. z went offline.")
    assert len(home.groups()) == 1


@pytest.mark.parametrize("heard", [{}, {"z": 100 * DAY + 15}])
def test_offline_is_no_alarm_if_nothing_there_is_learned_or_readings_still_come(home, heard):
    home.say("z", online=False)
    home.wait(MINUTE), home.survey(heard)
    assert not home.groups()


def test_a_device_that_sleeps_between_readings_alarms_only_when_it_oversleeps(home):
    for sleep in (600, 600, 600, 600, 2000):
        went, before = home.now, len(home.manager.history.incidents)
        home.say("demo/door", online=False)
        home.wait(sleep), home.survey({"demo/door": went})
        home.say("demo/door", online=True)
        home.wait(5)
        home.restart()
    assert (before, len(home.manager.history.incidents)) == (2, 3)
