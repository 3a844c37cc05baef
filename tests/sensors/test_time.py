"""The sensor is learned, and not the transport."""

import numpy as np
import pytest

from predinf_stream import Stream, processes

START = 1.7e9


def merged(values, times):
    stream = Stream(auto_refit=False)
    return stream, stream.extend(values, START + np.asarray(times), merge_repeats=True)


def breaks(stream):
    return len(stream.snapshot().recent) - stream.n


def regular(count=300, pause=60.0):
    stream = Stream(auto_refit=False)
    stream.extend(list("abc" * (count // 3)), START + pause * np.arange(count))
    return stream


def door(count=400):
    """Open for about 20 s, closed for about 10 minutes, reported on change."""
    usual = np.resize([20.0, 600.0], count)
    held = usual * np.random.default_rng(0).lognormal(0, 0.3, count)
    stream = Stream()
    steps = stream.extend(["open", "closed"] * (count // 2), START + np.cumsum(held) - held)
    assert not steps.alarm.any()
    return stream


@pytest.mark.parametrize(
    ("period", "copies", "spacing"), [(60, 3, 0.03), (60, 8, 0.2), (1, 3, 0.02), (0.3, 2, 0.001)]
)
def test_radio_repeats_are_merged_and_true_runs_are_not(period, copies, spacing):
    sent = list(processes.golden_mean().sample(300, seed=0))
    times = (period * np.arange(300)[:, None] + spacing * np.arange(copies)).ravel()
    _, steps = merged(np.repeat(sent, copies).tolist(), times)
    learned = steps.learned.reshape(300, copies)
    assert learned[:, 0].all()
    assert not learned[3:, 1:].any()


def test_repeats_of_irregular_events_are_merged():
    rng = np.random.default_rng(0)
    times = (np.cumsum(5 + rng.exponential(300, 200))[:, None] + [0, 0.05, 0.1]).ravel()
    _, steps = merged(["pressed"] * 600, times)
    assert steps.learned[9:].sum() == 197


def test_a_cached_state_sent_again_counts_once():
    fresh = np.arange(200) % 7 + 20.5
    values = np.column_stack([np.roll(fresh, 1), fresh, fresh]).ravel()
    _, steps = merged(values, (300 * np.arange(200)[:, None] + [0, 0.004, 0.009]).ravel())
    assert not steps.learned[11::3].any()
    assert steps.learned[1::3].all()


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("stalls", [(0.002, 0.05), (0.02, 0.3), (0.001, 4.0)])
def test_a_file_sent_at_full_speed_is_counted_exactly_and_unbroken(seed, stalls):
    rng = np.random.default_rng(seed)
    symbols = np.repeat(rng.choice(list("abc"), 400), rng.geometric(0.1, 400)).tolist()
    stalled = rng.random(len(symbols)) < stalls[0]
    pauses = rng.exponential(np.where(stalled, stalls[1] / 3, 1e-4))
    stream, _ = merged(symbols, np.cumsum(pauses))
    assert (stream.n, breaks(stream)) == (len(symbols), 0)


@pytest.mark.parametrize("mean", [0.02, 0.5, 30])
def test_random_arrivals_lose_no_equal_symbols(mean):
    rng = np.random.default_rng(1)
    stream, _ = merged(
        rng.choice(["a", "b"], 3000).tolist(), np.cumsum(rng.exponential(mean, 3000))
    )
    assert stream.n == 3000


@pytest.mark.parametrize("late", [3, 40])
def test_a_backlog_is_not_taken_for_repeats(late):
    times = 10.0 * np.arange(400)
    times[200 : 200 + late] = times[200 + late - 1] + 0.001 * np.arange(late)
    stream, steps = merged(["same"] * 400, times)
    assert stream.n == 400
    assert not steps.alarm.any()
    assert stream.silent_at - stream.time < 120


def test_nothing_is_merged_unless_asked():
    stream = Stream(auto_refit=False)
    stream.extend(["a"] * 300, (60 * np.arange(100)[:, None] + [0, 0.01, 0.02]).ravel())
    assert stream.n == 300


@pytest.mark.parametrize("jump", [3600, -3600])
def test_a_gap_or_clock_step_invents_no_transition(jump):
    stream = regular()
    steps = stream.extend(list("cab" * 50), stream.time + jump + 60 * np.arange(150))
    stream.refit()
    assert breaks(stream) == 1
    assert len(stream.machine.edges) == 3
    assert not steps.alarm.any()


@pytest.mark.parametrize("gap", [None, float("nan"), float("inf")])
def test_a_missing_value_is_a_gap(gap):
    stream = regular()
    assert not stream.update(gap).learned
    assert not stream.update("c").alarm
    assert (stream.n, breaks(stream)) == (301, 1)


def test_silence_is_one_incident_that_the_next_reading_ends():
    stream = regular()
    last = stream.time
    stream.check_silence(last + 200)
    assert stream.incident is None
    for wait in (400, 4000):
        stream.check_silence(last + wait)
    assert stream.silent_at is None
    stream.update("a", last + 5000)
    start, end = stream.take_events()
    assert (start.event, end.event, start.kind, end.id) == ("start", "end", "silent", start.id)
    assert "every 60 s" in start.reason


def test_a_pause_that_keeps_coming_is_no_longer_silence():
    times = (86_400 * np.arange(6)[:, None] + 120 * np.arange(300)).ravel()
    stream = Stream(auto_refit=False)
    stream.extend(["sun"] * len(times), START + times, report_silence=True)
    assert [event.kind for event in stream.take_events()] == ["silent"] * 4


def test_an_outage_of_the_transport_blames_no_sensor():
    stream = regular()
    back = stream.time + 9000
    stream.interrupt(back)
    stream.check_silence(back + 100)
    assert not stream.update("c", back + 110).alarm
    assert stream.take_events() == []
    assert stream.silent_at == back + 110 + 300


def test_a_young_stream_is_never_silent():
    assert regular(30).silent_at is None


def test_how_long_a_value_lasted_is_judged():
    stream = door()
    assert breaks(stream) == 0
    stream.update("open", stream.time + 600)
    assert stream.update("closed", stream.time + 900).alarm
    assert stream.incident.kind == "stuck"
    assert stream.incident.reason.startswith("'open' for 15 min; it usually lasts")


def test_a_value_held_too_long_alarms_while_it_is_held_and_only_once():
    stream = door()
    stream.update("open", stream.time + 600)
    stream.check_silence(stream.time + 30)
    assert stream.incident is None
    assert stream.silent_at - stream.time < 200
    stream.check_silence(stream.time + 300)
    stream.update("closed", stream.time + 900)
    stream.check_silence(stream.silent_at)
    assert [(e.event, e.kind) for e in stream.take_events()] == [
        ("start", "stuck"),
        ("end", "stuck"),
    ]


def test_a_step_turns_durations_into_states():
    stream = Stream(step=10)
    times = (50 * np.arange(300)[:, None] + [0, 20]).ravel()
    stream.extend(["on", "off"] * 300, times)
    stream.refit()
    assert stream.n == 1498
    assert len(stream.machine.states) == 5


@pytest.mark.parametrize("bunch", [2, 3, 5])
def test_a_sender_that_bunches_its_readings_is_no_radio(bunch):
    rng = np.random.default_rng(0)
    times = (np.cumsum(rng.uniform(0.1, 0.3, 600))[:, None] + 1e-4 * np.arange(bunch)).ravel()
    _, steps = merged(list(processes.even().sample(len(times), seed=0)), times)
    assert steps.learned[20 * bunch :].mean() > 0.995


def thermometer(times=None):
    stream = Stream(auto_refit=False)
    values = np.random.default_rng(0).normal(20, 1, 400)
    stream.extend(values, START + 60.0 * np.arange(400) if times is None else times)
    return stream


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize("dead", [None, float("nan"), 3.4e38, "unavailable", "nan"])
def test_a_sensor_that_sends_no_value_is_reported_until_it_does(dead, timed):
    stream = thermometer()
    times = stream.time + 60.0 * np.arange(1, 102) if timed else [None] * 101
    steps = stream.extend([dead] * 100, times[:100])
    assert np.flatnonzero(steps.alarm).tolist() == [9]
    assert (stream.incident.kind, stream.kind) == ("silent", "number")
    assert stream.value in (None, "unavailable")
    stream.update(20.0, times[100])
    assert [event.event for event in stream.take_events()] == ["start", "end"]


def test_a_reading_without_a_value_does_not_restart_the_wait():
    stream = thermometer()
    deadline = stream.silent_at
    stream.update(None, stream.time + 60)
    assert (stream.silent_at, stream.value) == (deadline, None)


def test_blanks_between_a_slow_sensors_readings_are_no_fault():
    values = np.where(np.arange(9000) % 30, np.nan, np.random.default_rng(0).normal(size=9000))
    for times in (None, START + 10.0 * np.arange(9000)):
        assert not Stream(auto_refit=False).extend(values, times).alarm.any()


@pytest.mark.parametrize("places", [[1, 2], [100, 200], [100, 101, 102, 300, 301]])
@pytest.mark.parametrize("error", [-START, 13 * 365 * 86_400, 86_400, -7 * 86_400])
def test_wrong_time_stamps_do_not_lengthen_the_wait(error, places):
    times = START + 60.0 * np.arange(400)
    times[places] += error
    stream = thermometer(times)
    assert stream.silent_at - stream.time < 600


def test_a_pause_of_seconds_is_a_notice_until_it_lasts_a_minute():
    stream = regular(pause=1.0)
    stream.check_silence(stream.time + 20)
    assert (stream.notice.kind, stream.incident) == ("silent", None)
    assert stream.silent_at == stream.time + 60
    stream.check_silence(stream.silent_at)
    assert (stream.notice, stream.incident.kind) == (None, "silent")
    assert [event.severity for event in stream.take_events()] == ["alarm"]
