"""No dead sensor is missed, and no reading is mixed, doubled or given a false time."""

import json
import math
import random
import struct
from datetime import UTC, datetime

import pytest

from predinf_service.decode import Rules, StreamRule, limits
from predinf_stream import processes
from predinf_stream.machine.limits import MAX_INPUTS
from predinf_stream.symbolise.readings import LARGEST
from tests.daemon.driving import DAY, alarms, catch_up, make_engine, pass_time, regularly
from tests.daemon.test_store import running

pytestmark = pytest.mark.usefixtures("compiled_kernels")

START = 1_773_480_000.0
HOUR = 3_600


def send(engine, topic, message, time, late=False):
    engine.ingest(topic, json.dumps(message).encode(), False, time, late, True)


def counts(engine):
    return {name: tracked.n for name, tracked in engine.streams.items()}


def levels(count):
    rng = random.Random(0)
    return [round(rng.gauss(20, 1), 2) for _ in range(count)]


def listen(engine, start, seconds):
    engine.resume(start)
    for second in range(0, seconds + 1, 20):
        engine.tick(start + second)
    engine.interrupt()
    return start + seconds


def silent(engine):
    return [each["stream"] for each in alarms(engine) if each["kind"] == "silent"]


def test_the_decoders_limits_are_the_librarys():
    assert (limits.MAX_MAGNITUDE, limits.MAX_INPUTS) == (LARGEST, MAX_INPUTS)


@pytest.mark.parametrize("topic", ["probe", "predinf/in/probe"])
@pytest.mark.parametrize("word", ["nan", "null", "unavailable", "3.4e38"])
def test_a_sensor_that_sends_no_value_is_reported_and_shows_none(topic, word):
    engine = make_engine()
    regularly(engine, topic, levels(400) + [word] * 30)
    assert silent(engine) == ["probe"]
    assert engine.streams["probe"].summary().value is None


def test_silence_is_counted_across_reconnects_and_restarts(tmp_path):
    with running(tmp_path) as run:
        now = regularly(run.engine, "meter", levels(400), every=HOUR) - HOUR
        now = listen(run.engine, listen(run.engine, now, HOUR) + DAY, 2 * HOUR)
        assert not silent(run.engine)
        run.commit()
    with running(tmp_path) as run:
        now = listen(run.engine, now + DAY, HOUR)
        assert not silent(run.engine)
        listen(run.engine, now + 5, 2 * HOUR)
        assert silent(run.engine) == ["meter"]


def test_a_stream_fed_by_arrays_is_reported_when_they_stop():
    engine, values = make_engine(), levels(500)
    arrays = [values[start : start + 10] for start in range(0, 400, 10)]
    now = listen(engine, regularly(engine, "predinf/in/x", arrays, every=60), 600)
    engine.ingest("predinf/in/upload", json.dumps(values).encode(), False, 0.0)
    send(engine, "predinf/in/x", values[400:410], now)
    assert [(each["stream"], each["event"]) for each in alarms(engine)] == [
        ("x", "start"),
        ("x", "end"),
    ]


@pytest.mark.parametrize(
    "settings",
    [
        {"rules": Rules(exclude=("a/x",))},
        {"rules": Rules(rename={"a": "c"})},
        {"subscriptions": ("b/#",)},
    ],
)
def test_a_stream_that_new_settings_cut_off_is_not_silent(tmp_path, settings):
    with running(tmp_path) as run:
        for topic in "ab":
            now = regularly(run.engine, topic, [f'{{"x": {value}}}' for value in levels(400)])
        run.commit()
    with running(tmp_path, **settings) as run:
        listen(run.engine, now, 600)
        assert silent(run.engine) == ["b/x"]


@pytest.mark.parametrize("checkpoint", [False, True])
def test_a_second_sender_after_a_restart_is_kept_apart(tmp_path, checkpoint):
    for life, (sender, count) in enumerate([("a", 30), ("b", 20), ("c", 10), ("a", 5)]):
        with running(tmp_path) as run:
            for index in range(count):
                send(run.engine, "t", {"device_id": sender, "x": index}, 1000.0 * life + 10 * index)
            run.checkpoint() if checkpoint else run.commit()
            found = counts(run.engine)
    assert found == {"t/a/x": 35, "t/b/x": 20, "t/c/x": 10}


def test_a_field_found_to_name_sensors_unmixes_them_for_good(tmp_path):
    for life in range(2):
        with running(tmp_path) as run:
            for index, value in enumerate(levels(4 if life else 40)):
                message = {"probe": "ab"[index % 2], "x": value + 30 * (index % 2)}
                send(run.engine, "t", message, 1000.0 * life + 5 * index)
            run.commit()
            assert counts(run.engine) == dict.fromkeys(["t/a/x", "t/b/x"], 20 + 2 * life)


def cached_state(reports):
    rng, state = random.Random(0), {"a": 0.0, "b": 0.0}
    for report in range(reports):
        for index, key in enumerate("ab"):
            state[key] = round(rng.gauss(20, 0.3), 1)
            yield dict(state), START + 600 * report + index / 10


def test_a_reading_held_back_in_a_burst_survives_a_crash(tmp_path):
    *earlier, (_, time) = cached_state(30)
    with running(tmp_path) as run:
        for message, sent in earlier:
            send(run.engine, "z", message, sent)
        run.commit()
        before, state = counts(run.engine), run.state()
        assert run.engine.streams["z/b"].reception.held
    with running(tmp_path) as run:
        assert run.state() == state
        pass_time(run.engine, time + 5, 1)
        assert counts(run.engine) == {"z/a": before["z/a"], "z/b": before["z/b"] + 1}


def with_outage(messages, first, last, gap, **settings):
    """An engine for which some messages wait at the broker, and a twin that gets all at once."""
    engine, twin = make_engine(**settings), make_engine(**settings)
    for index, (message, time) in enumerate(messages):
        if index == first:
            engine.interrupt()
            engine.resume(messages[last][1])
        if gap and index in (first, last):
            engine.note_gap()
        late = first <= index < last
        send(engine, "t", message, messages[last][1] - 0.01 if late else time, late)
        send(twin, "t", message, time)
    return engine, twin


@pytest.mark.parametrize("gap", [False, True])
@pytest.mark.parametrize("cadence", [0.17, 30])
def test_a_radios_repeats_in_a_backlog_count_once(cadence, gap):
    symbols = processes.golden_mean().sample(600, seed=0)
    messages = [
        (f"s{symbol}", START + cadence * (index + copy / 50))
        for index, symbol in enumerate(symbols)
        for copy in range(3)
    ]
    engine, twin = with_outage(messages, 600, 1500, gap)
    assert counts(engine)["t"] == pytest.approx(counts(twin)["t"], abs=3)
    assert counts(twin)["t"] <= 615


@pytest.mark.parametrize("gap", [False, True])
def test_a_backlog_keeps_the_steps_of_a_stream(gap):
    messages = [(value, START + index / 2) for index, value in enumerate(levels(900))]
    engine, twin = with_outage(
        messages, 400, 800, gap, rules=Rules(streams=(StreamRule("#", step=1),))
    )
    assert counts(engine)["t"] == pytest.approx(counts(twin)["t"], abs=2)


@pytest.mark.parametrize("gap", [False, True])
def test_a_backlog_does_not_upset_a_daily_cycle(gap):
    noise = levels(144 * 12)
    messages = [
        (round(x / 10 + 5 * math.sin(index / 144 * math.tau), 2), START + 600 * index)
        for index, x in enumerate(noise)
    ]
    engine, twin = with_outage(messages, 144 * 10, 144 * 10 + 72, gap)
    assert (counts(engine), alarms(engine)) == (counts(twin), [])


def iso(time):
    return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%dT%H:%M:%S")


@pytest.mark.parametrize("offset", [0, 2 * HOUR, -START + 5])
def test_a_payloads_own_time_is_used_once_it_has_tracked_ours(offset):
    rng = random.Random(0)
    times = [START + 100 * index + rng.randrange(60) for index in range(40)]
    messages = [({"Time": iso(time + offset), "x": time % 7}, time) for time in times]
    engine, _ = with_outage(messages, 10, 30, gap=True)
    assert engine.streams["t/x"].history.recent().time == pytest.approx(times, abs=0.001)


def test_stale_republications_are_dropped_but_a_wrong_clock_loses_nothing():
    engine, now = make_engine(), START
    for shift, count in [(0, 10), (-HOUR, 10), (-START, 1), (-HOUR, 5), (4e8, 1), (-HOUR, 5)]:
        for _ in range(count):
            now += 600
            send(engine, "t", message := {"last_seen": iso(now + shift), "x": now % 7}, now)
    send(engine, "t", message, now + 200)
    send(engine, "t", {"last_seen": iso(now - HOUR - 1200), "x": 1.5}, now + 300)
    assert (counts(engine), engine.skipped.totals["stale republication"]) == ({"t/x": 32}, 2)
    for index in range(5):  # Its clock stops, and its readings go on.
        send(engine, "t", message | {"x": 10 + index}, now + 600 * (index + 1))
    assert engine.streams["t/x"].n >= 36


@pytest.mark.parametrize(("every", "resolution"), [(0.2, 1), (10, 60)])
def test_equal_readings_under_a_coarse_stamp_all_count(every, resolution):
    engine = make_engine()
    for index in range(200):
        time = START + every * index
        send(engine, "t", {"ts": time // resolution * resolution, "x": 1}, time)
    assert counts(engine) == {"t/x": 200}


@pytest.mark.parametrize("output", ["json", "msgpack"])
def test_another_daemons_output_is_not_learned(output):
    other = make_engine(prefix="site/b", output=output, home_assistant=("#",))
    now = pass_time(other, regularly(other, "pump", [*levels(400), 99]), 200)
    catch_up(other, now)
    engine, published = make_engine(), other.take_publications() + other.take_outbox()
    assert {"prediction", "machine", "alarm", "entities"} <= {
        each.topic.split("/")[2] for each in published
    }
    for each in published:
        engine.ingest(each.topic, each.payload, False, now)
    assert not engine.streams


def test_our_entities_in_home_assistants_statestream_are_not_learned():
    engine = make_engine(home_assistant=("#",))
    engine.ingest("cellar/Pump", b"1", False, 0.0)
    for entity in (
        *("binary_sensor/cellar_pump_problem", "sensor/cellar_pump_expected"),
        *("sensor/other_predictability", "sensor/other_expected", "binary_sensor/dryer_problem"),
    ):
        engine.ingest(f"ha/{entity}/state", b"1", False, 0.0)
    assert list(engine.streams) == ["cellar/Pump", "ha/binary_sensor/dryer_problem/state"]


def test_rotating_addresses_give_way_but_an_established_sensor_stays():
    engine = make_engine(max_streams=5)
    now = regularly(engine, "dead/sensor", levels(50), every=600)
    for address in range(40):
        now = regularly(engine, f"ble/{address}", levels(150), start=now, every=6)
        regularly(engine, "cellar", [address], start=now) if address >= 20 else None
    assert counts(engine)["dead/sensor"] == 50
    assert counts(engine)["cellar"] >= 18


def sparkplug(*metrics):
    return b"".join(b"\x12" + bytes([len(metric)]) + metric for metric in metrics)


def test_sparkplug_names_and_types_come_from_the_birth_and_are_kept(tmp_path):
    birth = sparkplug(b"\x0a\x04Temp\x10\x01\x20\x02", b"\x0a\x04When\x10\x02\x20\x0d")
    data = sparkplug(b"\x10\x01\x50\xfb\xff\x03", b"\x10\x02\x58\x80\x80\x80\x80\x80\x33")
    flow = sparkplug(b"\x10\x01\x65" + struct.pack("<f", 2.5))
    with running(tmp_path) as run:
        run.engine.ingest("spBv1.0/g/DDATA/n/d", flow, False, 0.0)
        run.engine.ingest("spBv1.0/g/DBIRTH/n/d", birth, False, 1.0)
        run.commit()
    with running(tmp_path) as run:
        run.engine.ingest("spBv1.0/g/DDATA/n/d", data, False, 2.0)
        [tracked] = run.engine.streams.values()
        assert (tracked.name, tracked.n) == ("spBv1.0/g/DDATA/n/d/Temp", 2)
        assert tracked.stream.value == -5


def test_options_reach_each_stream_and_a_replay_is_exact(tmp_path):
    rules = Rules(streams=(StreamRule("a", min=5, max=9, sensitivity=3, unit="bar"),))
    with running(tmp_path, rules=rules, timezone="Asia/Tokyo") as run:
        regularly(run.engine, "a", [6, 7])
        regularly(run.engine, "b", ["900 W", "1.2 kW"])
        run.commit()
        state = run.state()
    with running(tmp_path, rules=rules, timezone="Asia/Tokyo") as run:
        assert run.state() == state
        a, b = (run.engine.streams[name].stream for name in "ab")
        assert (a.minimum, a.maximum, a.sensitivity, a.unit) == (5, 9, 3, "bar")
        assert (b.timezone, b.unit, b.value, b.sensitivity) == ("Asia/Tokyo", "W", 1200, 1)
        run.engine.set_rules(Rules(streams=(StreamRule("a", max=2),)))
        assert (a.minimum, a.maximum, a.sensitivity, a.unit) == (None, 2, 1, "")


def test_a_long_array_is_learned_in_steps_with_one_prediction():
    engine, payload = make_engine(), json.dumps([1, None] * 6_000).encode()
    steps = engine.ingest_in_steps("predinf/in/x", payload, False, 0.0, False, True)
    assert [engine.streams["x"].n for _ in steps] == [1_000, 2_000, 3_000, 4_000, 5_000]
    assert [json.loads(each.payload)["n"] for each in engine.take_publications()] == [6_000]


def test_batches_of_samples_keep_their_spacing_and_overlap_once():
    engine = make_engine()
    for batch in range(20):
        now = START + 60 * batch
        samples = [{"ts": now - age, "x": (now - age) % 7} for age in range(80, -1, -10)]
        send(engine, "t", samples, now + 0.5)
    times = engine.streams["t/x"].history.recent().time
    assert times[-60:] == [now - age for age in range(590, -1, -10)]
