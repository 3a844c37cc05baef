"""What becomes normal and what stays a fault; severities; limits; the user's labels."""

import re

import numpy as np
import pytest

from predinf_stream import Stream

START, HOUR, DAY = 1_788_220_800.0, 3600, 86_400


def days(count, every=600):
    return np.arange(0, count * DAY, every) / DAY


def noise(day, spread=0.3):
    return np.random.default_rng(0).normal(0, spread, len(day))


def run(values, day, **settings):
    stream = Stream(auto_refit=False, **settings)
    stream.extend(values, START + DAY * day, report_silence=True)
    return stream


def incidents(stream, severity="alarm"):
    """The day on which each starts and ends, and its two reasons."""
    events = [event for event in stream.take_events(notices=True) if event.severity == severity]
    ends = {event.id: event for event in events if event.event == "end"}
    for event in events:  # Never 3.24314e-27, and never "expected 21.41, but 21.41 came".
        assert not re.search(r"\de[-+]\d|nan|inf", event.reason)
    return [
        (
            (start.time - START) / DAY,
            (ends[start.id].time - START) / DAY if start.id in ends else np.inf,
            start.reason,
            ends[start.id].reason if start.id in ends else None,
        )
        for start in events
        if start.event == "start"
    ]


def thaw(day, at):
    return 30 * np.clip(day - at, 0, None) * (day < at + 0.6)


def test_a_fault_that_comes_weeks_apart_is_a_fault_each_time_until_it_recovers():
    day, thaws = days(70), (21, 35, 49, 63)
    found = incidents(run(-19 + noise(day) + sum(thaw(day, at) for at in thaws), day))
    assert len(found) == 4
    for at, (start, end, _, why) in zip(thaws, found, strict=True):
        assert at < start < at + 2 / 24
        assert at + 0.6 < end < at + 1
        assert why.startswith("Recovered")


def test_a_drift_keeps_its_alarm_open_and_its_end_is_accepted():
    day = days(60)
    ((start, end, _, why),) = incidents(run(-19 + noise(day) + 0.7 * np.clip(day - 21, 0, 28), day))
    assert 21 < start < 24
    assert 49 < end < 53
    assert re.fullmatch(r"Accepted as the new normal: .* around 0\.\d+, for 2 days\.", why)


@pytest.mark.parametrize(("every", "count"), [(1, 14), (7, 56)])
def test_what_comes_daily_or_weekly_becomes_a_habit(every, count):
    day = days(count, 300)
    job = ((day + 0.2) % every < 1 / 24) & (day > 0.5)
    assert 1 <= len(incidents(run(10 + noise(day) + 60 * job, day))) <= 3


@pytest.mark.parametrize("at", [0, 51, 140, 700])
def test_an_error_code_hides_nothing_later(at):
    values = 20 + noise(range(1600)) + 8 * (np.arange(1600) >= 1500)
    values[at] = 65_535
    assert Stream(auto_refit=False).extend(values, START + 60.0 * np.arange(1600)).alarm[1500]


def test_a_schedule_may_move_by_an_hour():
    day = days(25, 900)
    hour = (24 * day + (day > 15)) % 24
    assert incidents(run(16 + 5 * ((hour >= 7) & (hour < 17)) + noise(day, 0.2), day)) == []


def test_a_change_of_time_zone_raises_nothing():
    day = days(20)
    values = 20 + 5 * np.sin(2 * np.pi * day) + noise(day)
    stream = run(values[:2000], day[:2000])
    stream.timezone = "Asia/Tokyo"
    assert not stream.extend(values[2000:], START + DAY * day[2000:]).alarm.any()


def test_what_a_reading_did_in_a_gap_is_no_jump():
    day = days(10, 300)
    day = day[(day < 7.8) | (day > 8.05)]
    stream = run(np.round(20 + 2 * np.sin(2 * np.pi * day), 2), day)
    assert [event.kind for event in stream.take_events()] == ["silent", "silent"]


@pytest.mark.parametrize(("before", "after"), [(0.05, 0.06), (87, 86), (230.1, 230.2)])
def test_one_step_of_the_sensor_is_no_alarm(before, after):
    day = days(30)
    assert incidents(run(np.where(day < 20, before, after), day)) == []


def test_a_loads_first_run_is_a_notice_and_a_steady_loads_loss_an_alarm():
    day = days(12, 300)
    first_run = run(np.where((day > 3) & (day < 3.05), 2000.0, 0.0), day)
    assert [round(start) for start, *_ in incidents(first_run, "notice")] == [3]
    router = run(np.where(day < 10, 12.5, 0.0), day, unit="W")
    assert incidents(router)[0][2] == "Reads 0 W; it is usually about 12.5 W."


def test_a_set_limit_alarms_at_once_and_outlasts_a_dip_inside():
    stream = Stream(minimum=2, maximum=8, unit="°C")
    steps = stream.extend([5.0, 8.5, 7.9, 8.2, *[5.0] * 40, 1.0])
    assert np.flatnonzero(steps.alarm).tolist() == [1, 44]
    assert [event.reason for event in stream.take_events()] == [
        "Reads 8.5 °C, above its maximum of 8 °C.",
        "Recovered: it is within its limits.",
        "Reads 1 °C, below its minimum of 2 °C.",
    ]


def alarms_after_labelling(verdict, fault):
    """Labels the first alarm as it starts. Returns the days of the later ones, and the stream."""
    day = days(40)
    values, stream, later = 20 + noise(day) + fault(day), Stream(auto_refit=False), []
    for value, when in zip(values.tolist(), day.tolist(), strict=True):
        if stream.update(value, START + DAY * when).alarm:
            later.append(round(when))
            if len(later) == 1 and verdict:
                assert stream.label(stream.incident.id, verdict)
                stream = Stream.from_bytes(stream.to_bytes())
    return later[1:], stream


def test_the_like_of_what_is_labelled_normal_no_longer_alarms_but_worse_does():
    def spikes(day):
        return sum(size * (abs(day - at) < 0.01) for at, size in ((10, 9), (22.3, 9), (35.6, 40)))

    assert alarms_after_labelling(None, spikes)[0] == [22, 36]
    assert alarms_after_labelling("normal", spikes)[0] == [36]


def test_what_is_labelled_a_fault_never_becomes_normal():
    assert alarms_after_labelling(None, lambda day: 9 * (day > 10))[1].incident is None
    assert alarms_after_labelling("fault", lambda day: 9 * (day > 10))[1].incident
    later, _ = alarms_after_labelling("fault", lambda day: 9 * (day % 1 < 0.01) * (day > 34.5))
    assert later == [36, 37, 38, 39]


def test_a_label_needs_a_known_incident_and_verdict():
    assert not Stream().label("7-123", "normal")
    with pytest.raises(ValueError, match="'normal' or 'fault'"):
        Stream().label("1-1", "fine")


@pytest.mark.parametrize(("bound", "severity"), [(100, "notice"), (85, "alarm")])
def test_a_long_stay_is_a_notice_at_an_end_of_the_range_and_an_alarm_midway(bound, severity):
    day = days(30, 300)
    humidity = np.minimum(85 + 15 * np.sin(2 * np.pi * day) + noise(day, 1), 100)
    reached = 20 + (bound == 100) / 4
    stream = run(np.where((day > reached) & (day < reached + 0.1), bound, humidity), day)
    start = stream.take_events(notices=True)[0]
    assert (start.severity, start.reason.split(" for ")[0]) == (severity, f"Stuck at {bound}")
