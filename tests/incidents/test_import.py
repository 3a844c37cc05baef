import math
import random

import numpy as np
import pytest

from predinf_service.common.errors import UserError
from predinf_service.engine.importing import Export, merge_spans
from predinf_service.files import Series
from predinf_service.importer.names import live_names
from predinf_service.incidents.records import Place
from tests.daemon.driving import DAY, alarms, make_engine, pass_time
from tests.daemon.test_store import running

NOW, STEP = 20_000 * DAY, 600.0


def temperature(time):
    return round(20 + 3 * math.sin(2 * math.pi * time / DAY) + random.Random(time).gauss(0, 0.1), 2)


def export(first_day, last_day, spike_on=None):
    """Days count back from now."""
    times = [NOW - STEP * i for i in range(int(first_day * 144), int(last_day * 144), -1)]
    values = [
        90.0 if spike_on and time == NOW - spike_on * DAY else temperature(time) for time in times
    ]
    return Export("room", Place("room", "room"), times, values)


def live(engine, start, count):
    for time in (start + STEP * i for i in range(count)):
        engine.ingest("room", str(temperature(time)).encode(), False, time)


def teach(engine, readings, meanwhile=lambda: None, now=NOW):
    job = engine.begin_import("room", readings)
    if job.added:
        stream = job.run()
        meanwhile()
        engine.finish_import(job, stream, now)
    engine.end_import()
    return job.added


def past_alarms(engine):
    return [each for each in engine.incidents.history.incidents.values() if each.is_alarm]


def test_an_import_makes_the_first_live_fault_an_alarm_and_its_own_alert_nobody():
    engine = make_engine()
    assert teach(engine, export(14, 1, spike_on=4)) == 13 * 144
    pass_time(engine, NOW, 7_200)
    assert [(each.start, each.imported) for each in past_alarms(engine)] == [(NOW - 4 * DAY, True)]
    live(engine, NOW + 7_200, 20)
    assert not [each for each in engine.take_outbox() if not each.retain]
    engine.ingest("room", b"-40", False, NOW + 7_200 + 20 * STEP)
    assert [each["event"] for each in alarms(engine)] == ["start"]


def test_overlapping_imports_count_nothing_twice_through_crashes(tmp_path):
    for days, added, n in [
        ((9, 5), 576, 576),
        ((9, 5), 0, 576),
        ((7, 2), 432, 1008),
        ((10, 1), 288, 1296),
    ]:
        with running(tmp_path) as run:
            assert teach(run.engine, export(*days, spike_on=6)) == added
            run.commit()
        with running(tmp_path) as run:
            assert run.engine.streams["room"].stream.n == n
            assert len(past_alarms(run.engine)) == 1
            run.planner.save_everything()
            run.commit()


@pytest.mark.parametrize(
    ("count", "until"),
    [(5, 3), (5, -0.02), (300, -2), (300, 3)],
)
def test_a_live_stream_loses_nothing_and_raises_nothing(count, until):
    engine, end = make_engine(), NOW + count * STEP
    live(engine, NOW, count)

    def meanwhile():
        live(engine, end, 1)
        engine.take_journal()
        live(engine, end + STEP, 1)

    assert teach(engine, export(14, until), meanwhile, end) == 144 * (14 - max(until, 0))
    assert engine.streams["room"].n == 144 * (14 - max(until, 0)) + count + 2
    assert teach(engine, export(14, until), now=end) == 0
    live(engine, end + 2 * STEP, 300)
    assert not past_alarms(engine)


def test_readings_of_another_kind_or_unit_are_refused():
    engine = make_engine()
    engine.ingest("room", "21.5 °C".encode(), False, NOW)
    for values, unit in [(["on"], ""), ([70.0], "°F")]:
        with pytest.raises(ValueError, match="live readings"):
            teach(engine, Export("room", Place("room", ""), [NOW - DAY], values, unit=unit))


def test_the_record_of_imported_times_is_bounded_and_forgets_none():
    spans = [(10.0 * i, 10.0 * i + 1) for i in range(100)]
    merged = merge_spans(spans)
    assert len(merged) <= 32 and merged[-1] == spans[-1]
    assert all(any(a <= first and last <= b for a, b in merged) for first, last in spans)


def test_names():
    def names(*given, renames=(), under=None):
        daemon = ["z/fridge_plug/power", "z/a/hall/temperature", "y/a_hall/temperature"]
        streams = [Series(name, np.ones(1)) for name in given]
        found = live_names(streams, dict(renames), under, dict.fromkeys(daemon, "number"))
        return [(each.name, each.topic) for each in found]

    assert names("sensor.fridge_plug_power")[0][0] == "z/fridge_plug/power"
    assert names("sensor.hall_temperature")[0][0] == "sensor.hall_temperature"  # Two would fit.
    assert names("t", "W", under="shed", renames={"W": "x/w"}) == [
        ("shed/t", "shed"),
        ("x/w", "x/w"),
    ]
    for mistake in ({"nothing": "x"}, {"t": "W"}):
        with pytest.raises(UserError, match="--as"):
            names("t", "W", renames=mistake)
