"""The engine alone, with made-up time."""

import json
from urllib.parse import unquote

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from predinf_service.common.topics import escape
from predinf_service.engine import Need, table
from predinf_service.engine.skipped import NAMES_PER_REASON
from predinf_stream import processes
from tests.daemon.driving import DAY, alarms, make_engine, pass_time, regularly

pytestmark = pytest.mark.usefixtures("compiled_kernels")


def published(engine, kind, decode=json.loads):
    start = f"predinf/{kind}/"
    return [decode(p.payload) for p in engine.take_publications() if p.topic.startswith(start)]


@pytest.mark.parametrize(
    ("output", "decode"), [("json", json.loads), ("msgpack", msgspec.msgpack.decode)]
)
def test_each_message_gets_a_prediction(output, decode):
    engine = make_engine(output=output)
    for second, word in enumerate([b"open", b"shut", b"open"]):
        engine.ingest("door", word, False, 60.0 * second)
    predictions = published(engine, "prediction", decode)
    assert [each["n"] for each in predictions] == [1, 2, 3]
    last = predictions[-1]
    assert (last["stream"], last["value"], last["time"]) == ("door", "open", 120)
    assert (last["status"], set(last["next"])) == ("learning", {"open", "shut"})
    assert {"surprise_bits", "anomaly_score", "state"} <= last.keys()
    assert sum(last["next"].values()) + last["new_symbol"] == pytest.approx(1)


def test_numbers_are_predicted_in_their_own_units():
    engine = make_engine()
    regularly(engine, "room", [20 + (i * i % 37) / 37 for i in range(300)])
    last = published(engine, "prediction")[-1]
    assert 19 < last["interval"][0] <= last["expected"] <= last["interval"][1] < 22


def test_under_load_the_newest_prediction_wins():
    engine = make_engine()
    engine.coalesce_predictions = True
    for word in (b'"a"', b'"b"', b'"c"'):
        engine.ingest("predinf/in/x", word, False, 0.0)
    assert [(each["n"], each["value"]) for each in published(engine, "prediction")] == [(3, "c")]


def test_a_held_prediction_is_sent_once_when_the_hold_ends():
    engine = make_engine()
    engine.coalesce_predictions = engine.hold_predictions = True
    for word in (b'"a"', b'"b"'):
        engine.ingest("predinf/in/x", word, False, 0.0)
        assert not published(engine, "prediction")
    engine.hold_predictions = False
    assert [each["n"] for each in published(engine, "prediction")] == [2]
    assert not published(engine, "prediction")


@pytest.mark.parametrize("process", [processes.golden_mean, processes.even])
def test_a_burst_and_then_nothing_still_gives_the_machine(process):
    engine = make_engine()
    engine.ingest("predinf/in/x", json.dumps(process().sample(10_000, seed=5)).encode(), False, 0.0)
    pass_time(engine, 0, 3)
    retained = {p.topic: json.loads(p.payload) for p in engine.take_publications() if p.retain}
    assert len(retained["predinf/machine/x"]["edges"]) == 3
    found = retained["predinf/information/x"]
    assert (found["n"], found["states"]) == (10_000, 2)
    assert found["predictive_information"] == pytest.approx(process().excess_entropy, abs=0.03)


@given(st.text("ab/+#%2B5 é", min_size=1))
def test_escaped_names_are_legal_and_can_be_undone(name):
    assert not {"+", "#"} & set(escape(name))
    assert unquote(escape(name)) == name


def test_a_wildcard_in_a_key_is_escaped_only_in_the_topic():
    engine = make_engine()
    engine.ingest("pond", b'{"NH4+": 0.3}', False, 0.0)
    [prediction] = engine.take_publications()
    assert prediction.topic == "predinf/prediction/pond/NH4%2B"
    assert json.loads(prediction.payload)["stream"] == "pond/NH4+"


def test_skips_are_counted_exactly_but_named_only_up_to_a_limit():
    engine = make_engine()
    engine.ingest("probe", b"unavailable", False, 0.0)
    for index in range(2 * NAMES_PER_REASON):
        engine.ingest(f"old/{index}", b"1", True, 0.0)
    assert engine.skipped.totals == {"missing value": 1, "retained replay": 2 * NAMES_PER_REASON}
    assert len(engine.skipped.rows()) == NAMES_PER_REASON + 1
    assert not engine.streams


def test_a_flood_of_one_off_topics_evicts_nothing_established_and_shuts_nobody_out():
    engine = make_engine(max_streams=20)
    now = regularly(engine, "old", ["a", "b"] * 10)
    for index in range(200):
        engine.ingest(f"flood/{index}", b"x", False, now)
    regularly(engine, "new", ["a", "b"] * 10, start=now)
    assert len(engine.streams) == 20
    assert (engine.streams["old"].stream.n, engine.streams["new"].stream.n) == (20, 20)
    assert engine.skipped.totals["too many streams"] == 182


def test_a_fleet_larger_than_the_table_still_fills_it_with_established_streams():
    engine = make_engine(max_streams=20)
    for turn in range(20):
        for index in range(30):
            engine.ingest(f"predinf/in/{index}", b'"x"', False, float(turn))
    assert sum(tracked.stream.n >= 10 for tracked in engine.streams.values()) >= 18


def test_a_silent_sensor_gives_one_start_and_one_end():
    engine = make_engine()
    now = regularly(engine, "pump", ["on", "off"] * 200)
    now = pass_time(engine, now, 1_000)
    regularly(engine, "pump", ["on", "off"] * 20, start=now)
    start, end = alarms(engine)
    assert [(each["kind"], each["event"]) for each in (start, end)] == [
        ("silent", "start"),
        ("silent", "end"),
    ]
    assert start["id"] == end["id"]
    assert engine.counters.alarms == {"silent": 1}


@pytest.mark.parametrize("complete", [False, True])
def test_an_outage_blames_no_sensor_but_one_that_died_in_it_is_found(complete):
    engine = make_engine()
    regularly(engine, "dies", ["on", "off"] * 200)
    now = regularly(engine, "lives", ["on", "off"] * 200)
    engine.interrupt()
    now = pass_time(engine, now, 5_000)
    engine.resume(now)
    now = pass_time(engine, now, 5)
    assert not alarms(engine)
    for word in [b"on", b"off"] * 50:
        engine.ingest("lives", word, False, now, complete=complete)
        now = pass_time(engine, now, 10)
    assert [(each["stream"], each["kind"]) for each in alarms(engine)] == [("dies", "silent")]


@pytest.mark.parametrize("doubt", ["seen_until", "sent_until"])
def test_a_backlog_or_a_stalled_link_makes_no_sensor_silent(doubt):
    engine = make_engine()
    now = regularly(engine, "pump", ["on", "off"] * 200)
    for second in range(1_000):
        engine.tick(now + second, **{doubt: now})
    assert not alarms(engine)
    engine.tick(now + 1_000)
    assert len(alarms(engine)) == 1


def test_a_step_of_the_clock_neither_silences_nor_expires():
    engine = make_engine()
    now = regularly(engine, "pump", ["on", "off"] * 200)
    pass_time(engine, now - 10, 2)
    pass_time(engine, now + 400 * DAY, 5)
    assert "pump" in engine.streams
    assert not alarms(engine)


def test_a_radios_repeats_are_merged_and_counted():
    engine = make_engine()
    for index in range(300):
        engine.ingest("radio", b"on", False, 30.0 * (index // 3) + index % 3 / 10)
    merged = engine.skipped.totals["merged with another reading"]
    assert merged > 180
    assert engine.streams["radio"].n == 300 - merged


def test_equal_readings_from_a_backlog_all_count():
    engine = make_engine()
    now = regularly(engine, "pump", ["on"] * 100)
    for index in range(50):
        engine.ingest("pump", b"on", False, now + 500 + index / 1e4, late=True, complete=True)
    assert engine.streams["pump"].stream.n == 150


def test_an_idle_stream_expires_with_its_retained_topics_and_its_incident():
    engine = make_engine(expire_after=2_000.0)
    now = regularly(engine, "pump", ["on", "off"] * 200)
    pass_time(engine, now, 2_100)
    assert not engine.streams
    outbox = engine.take_outbox()
    assert [json.loads(p.payload)["event"] for p in outbox if "/alarm/" in p.topic] == [
        "start",
        "end",
    ]
    assert {(p.topic, p.payload) for p in outbox if p.retain} == {
        ("predinf/machine/pump", b""),
        ("predinf/information/pump", b""),
    }


def test_work_on_a_stream_that_was_forgotten_meanwhile_is_dropped():
    engine = make_engine()
    now = regularly(engine, "pump", ["on", "off"] * 100)
    engine.tick(now)
    work = engine.next_work()
    assert engine.forget("pump")
    engine.ingest("pump", b"on", False, now)
    engine.finish(work, work.run(), 0.0, now)
    assert (engine.counters.refits, engine.streams["pump"].estimate) == (0, None)
    assert not engine.forget("unknown")


def test_streams_take_turns_at_refits():
    engine = make_engine()
    burst = json.dumps(processes.even().sample(2_000, seed=0)).encode()
    for name in ("busy", "quiet"):
        engine.ingest(f"predinf/in/{name}", burst, False, 0.0)
    served = []
    for second in range(4):
        engine.ingest("predinf/in/busy", burst, False, float(second))
        engine.tick(float(second))
        work = engine.next_work()
        engine.finish(work, work.run(), 0.0, second)
        served.append(work.tracked.name)
    assert served.count("quiet") == 2


def test_retained_results_are_sent_again_for_a_broker_that_lost_them():
    engine = make_engine()
    now = pass_time(engine, regularly(engine, "pump", ["on", "off"] * 100), 3)
    before = {p.topic: p.payload for p in engine.take_publications() if p.retain}
    engine.republish()
    pass_time(engine, now, 2)
    assert {p.topic: p.payload for p in engine.take_publications()} == before != {}


def test_sleeping_changes_nothing_but_the_memory(monkeypatch):
    def life(roomy):
        monkeypatch.setattr(table, "PACK_ABOVE_STREAMS", roomy)
        engine = make_engine()
        now = regularly(engine, "pump", ["on", "off"] * 100)
        for seed in range(6):
            burst = json.dumps(processes.even().sample(300, seed)).encode()
            engine.ingest(f"predinf/in/{seed % 3}", burst, False, now)
        now = pass_time(engine, now, 700)
        asleep = sum(tracked.is_packed for tracked in engine.streams.values())
        regularly(engine, "pump", ["on"], start=now)
        return asleep, alarms(engine), [engine.save(name) for name in engine.streams]

    (few, *awake), (many, *slept) = life(roomy=100), life(roomy=1)
    assert (few, many) == (0, 4)
    assert slept == awake


@pytest.mark.parametrize(("count", "is_searched"), [(2_000, True), (40_000, False)])
def test_a_burst_gets_a_full_search_unless_its_machine_is_proven(count, is_searched):
    engine, needs = make_engine(), []
    payload = msgspec.msgpack.encode(processes.golden_mean().sample(count, seed=0))
    engine.ingest("predinf/in/x", payload, False, 0.0)
    engine.tick(5.0)
    while work := engine.next_work():
        needs.append(work.need)
        engine.finish(work, work.run(), 0.0, 5.0)
    assert (Need.SEARCH in needs) == is_searched
    assert engine.streams["x"].estimate.states == 2
