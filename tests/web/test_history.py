import math

import msgspec
import numpy as np
import pytest

from predinf_service.engine.history import INFORMATION_POINTS, RECENT_ALARMS, History, SavedHistory
from predinf_stream import AlarmEvent


def test_each_reading_stands_beside_the_forecast_made_before_it():
    history = History()
    history.record(1.0, 20.0, 1.0, 0.0, 21.0, (19.0, 23.0))
    history.record(2.0, 22.0, 0.5, 0.25)
    history.record(3.0, 24.0, 0.5, 0.25)
    recent = history.recent()
    assert (recent.value[1], recent.expected[1], recent.low[1], recent.high[1]) == (22, 21, 19, 23)
    assert math.isnan(recent.expected[0])
    assert math.isnan(recent.expected[2])


@pytest.mark.parametrize("batch", [1, 3, 50])
def test_the_newest_symbols_numbers_and_gaps_are_kept_in_order(batch):
    values = [[f"symbol {i}", float(i), None, "on"][i % 7 % 4] for i in range(100)]
    one_by_one, in_batches = History(10), History(10)
    for time, value in enumerate(values):
        one_by_one.record(time, value, 1.0, 0.5)
    for first in range(0, 100, batch):
        part = values[first : first + batch]
        in_batches.record_many(np.arange(first, first + len(part)), part, 1.0, 0.5)
    for history in (one_by_one, in_batches):
        assert history.recent().value == values[-10:]
        assert history.recent().time == list(range(90, 100))


def test_thinning_keeps_spikes_anomalies_and_what_led_up_to_an_alarm():
    values, scores = np.zeros(100_000), np.zeros(100_000)
    values[[123, 77_777]] = 9, -9
    scores[50_001] = 1
    history = History(100_000)
    history.record_many(np.arange(100_000), values, 0.0, scores)
    history.note_alarm(AlarmEvent(id="1", event="start", kind="k", time=900.0, reason="r"))
    recent = history.recent(at_most=300)
    assert len(recent.time) <= 300
    assert [99_999 - back for back in recent.back] == recent.time
    assert {123, 50_001, 77_777, *range(880, 910)} <= set(recent.time)


def test_information_is_bounded_and_spans_the_whole_life():
    history = History()
    for n in range(1000):
        history.note_information(n, n, 0.5, (0.4, 0.6))
    kept = history.information()["n"]
    assert (len(kept), kept[0], kept[-1]) == (INFORMATION_POINTS, 0, 999)
    assert np.diff(kept).max() < 3 * 1000 / INFORMATION_POINTS


def test_alarms_and_information_survive_a_restart():
    history = History()
    for i in range(100):
        history.note_alarm(AlarmEvent(id=str(i), event="start", kind="k", time=1.0, reason="r"))
    history.note_information(5.0, 10, 0.5, (0.4, 0.6))
    stored = msgspec.msgpack.encode(history.save())
    restored = History.load(msgspec.msgpack.decode(stored, type=SavedHistory))
    assert [int(alarm.id) for alarm in restored.alarms] == list(range(100 - RECENT_ALARMS, 100))
    assert restored.information() == history.information()


def test_a_damaged_history_is_refused():
    with pytest.raises(ValueError, match="cut short"):
        History.load(SavedHistory([], b"\0" * 41))
