"""Stays that break a habit, and those that do not."""

import math
import re

import numpy as np
import pytest

from predinf_stream.modes.stage import Modes
from tests.support import appliances
from tests.support.appliances import DAY, DISHWASHER, HOUR, MINUTE, MONDAY, fridge, report


def judged(stays, kind="number", **reporting):
    """The stage, and its findings with the time of each."""
    values, times = report(stays, **({"every": 120} | reporting))
    modes = Modes(kind)
    modes.configure("W", None, 1.0)
    modes.take_many(np.cumsum(values) if kind == "counter" else values, times)
    return modes, [(times[found.index] - MONDAY, found) for found in modes.take_findings()]


def alarms(findings):
    return [found for _, found in findings if found.habit]


def length(stays):
    return sum(seconds for _, seconds in stays)


def test_a_healthy_month_is_quiet():
    assert alarms(judged(fridge(860), every=300, on_change=True)[1]) == []
    assert alarms(judged(appliances.programme(DISHWASHER, 24), every=240)[1]) == []


def test_too_long_is_raised_while_it_lasts_and_ends_when_it_does():
    before = [*fridge(60), (0, 2100)]
    _, findings = judged([*before, (95, 3 * HOUR), *fridge(2)])
    (_, notice), (raised, alarm), (ended, over) = findings
    assert (notice.habit, alarm.habit, alarm.ongoing) == (False, True, True)
    assert alarm.cause == "too_long"
    assert alarm.strength > notice.strength > 10
    assert re.fullmatch(r"On for \d\d min; it usually runs 1[2-4] to 1[6-8] min\.", alarm.reason)
    assert raised - length(before) < HOUR
    assert (over.cause, over.reason) == ("recovered", "It has ended after 3 h.")
    assert 3 * HOUR <= ended - length(before) < 3.1 * HOUR


def test_a_stream_that_reports_on_change_is_checked_by_the_clock():
    modes, findings = judged([*fridge(60), (0, 2100), (95, 1)], every=None)
    start = MONDAY + length([*fridge(60), (0, 2100)])
    while (deadline := modes.deadline) < math.inf:
        modes.check(deadline - 1)
        assert modes.take_findings() == []
        modes.check(deadline)
        findings += [(deadline, found) for found in modes.take_findings()]
    assert [found.habit for _, found in findings] == [False, True]
    assert 30 * MINUTE < findings[-1][0] - start < HOUR


@pytest.mark.parametrize(("days_apart", "raised"), [(1, 2), (7, 2), (14, 4)])
def test_a_fault_becomes_a_habit_only_if_it_comes_often(days_apart, raised):
    stays = fridge(30, on=60, off=120)
    for seed in range(4):
        stays += [(0, 7200), (95, 8 * HOUR), *fridge(8 * days_apart - 3, seed, on=60, off=120)]
    assert len(alarms(judged(stays, every=900)[1])) == raised


def test_what_the_user_accepts_is_not_raised_again():
    fault = [*fridge(60), (0, 2100), (95, 2 * HOUR)]
    values, times = report(fault * 2, every=120)
    for accepted, raised in ((False, 1), (True, 0)):
        modes, half = Modes(), len(values) // 2
        modes.take_many(values[:half], times[:half])
        assert modes.take_findings()[-1].habit
        if accepted:
            modes.label(normal=True)
        modes.take_many(values[half:], times[half:])
        assert sum(found.habit for found in modes.take_findings()) == raised


def test_what_the_user_calls_a_fault_never_becomes_a_habit():
    values, times = report([*fridge(40), (0, 2100), (95, 2 * HOUR)] * 4, every=120)
    modes, first = Modes(), len(values) // 4
    modes.take_many(values[:first], times[:first])
    modes.label(normal=False)
    modes.take_many(values[first:], times[first:])
    assert sum(found.habit for found in modes.take_findings()) == 4


def test_too_short():
    _, findings = judged([*fridge(60), (0, 2100), (95, 150), *fridge(2)], every=30)
    (alarm,) = alarms(findings)
    assert (alarm.cause, alarm.ongoing) == ("too_short", False)
    assert alarm.reason.startswith("On for only 2.5 min; it usually lasts 1")


@pytest.mark.parametrize("glitch", [0, 95, 65_535])
@pytest.mark.parametrize("every", [30, 300])
def test_one_wild_reading_is_no_broken_habit(glitch, every):
    values, times = report(fridge(80, on=30, off=60), every)
    values[len(values) * 3 // 4 :: 37][:3] = glitch
    modes = Modes()
    modes.take_many(values, times)
    assert not any(found.habit for found in modes.take_findings())
    assert len(modes.modes) == 2


def test_a_new_level():
    modes, findings = judged([*fridge(60), (0, 2100), (400, HOUR)], noise=0)
    (alarm,) = alarms(findings)
    assert (alarm.cause, alarm.ongoing) == ("new_mode", True)
    assert alarm.reason == "At 400 W; it is usually 0 W or 95 W."
    assert modes.outlook() is None


def test_a_skipped_step_is_out_of_order():
    runs = appliances.programme(DISHWASHER, 15)
    skipping = [(0, 22 * HOUR), (80, 600), (30, 1200), (0, HOUR)]
    (alarm,) = alarms(judged(runs + skipping, noise=0)[1])
    assert alarm.cause == "out_of_order"
    assert alarm.reason.startswith("At 30 W straight after at 80 W; the last 1")


@pytest.mark.parametrize("idle", [0, 40])
def test_a_shifted_duty_cycle_stays_open_until_it_recovers(idle):
    healthy, leaky = fridge(200), fridge(70, on=26, off=14)
    stays = [(idle + watts, seconds) for watts, seconds in healthy + leaky + fridge(30)]
    _, findings = judged(stays, every=300, on_change=True)
    ((raised, alarm),) = [(time, found) for time, found in findings if found.habit]
    assert (alarm.cause, alarm.ongoing) == ("duty_cycle", True)
    assert raised - length(healthy) < 12 * HOUR
    ended, over = findings[-1]
    assert over.cause == "recovered"
    assert 0 < ended - length(healthy + leaky) < 8 * HOUR


def test_a_door_at_night_is_a_notice():
    stays = [*appliances.door(21), ("closed", 3 * HOUR + 600), ("open", 12), ("closed", HOUR)]
    _, findings = judged(stays, "symbol", every=3000, on_change=True)
    found = findings[-1][1]
    assert (found.cause, found.habit, alarms(findings)) == ("odd_hour", False, [])
    assert found.reason == (
        "'open' at 03:10; in 21 days that has never begun between 22:00 and 07:00."
    )


def test_a_holiday_wakes_nobody():
    stays = [*appliances.programme(DISHWASHER, 20, daily=1), (0, 14 * DAY)]
    _, findings = judged(stays, every=240)
    assert (findings[-1][1].cause, alarms(findings)) == ("too_long", [])


def test_a_counter_that_does_not_rest():
    rng = np.random.default_rng(0)
    use = [stay for _ in range(200) for stay in ((0, rng.exponential(HOUR) + 300), (5, 330))]
    modes, findings = judged([*use, (0, HOUR), (2, 6 * HOUR)], "counter", every=300)
    (alarm,) = alarms(findings)
    assert "without a rest" in alarm.reason
    assert modes.modes == []


def test_an_outage_is_no_long_stay():
    values, times = report(fridge(120))
    kept = (times < MONDAY + 2 * DAY) | (times > MONDAY + 2.5 * DAY)
    modes = Modes()
    modes.take_many(values[kept], times[kept])
    assert modes.take_findings() == []
    assert modes.modes[0].duration_interval[1] < 45 * MINUTE


def test_nor_is_an_interruption_of_a_stream_that_reports_on_change():
    modes, _ = judged(fridge(60), every=None)
    modes.interrupt()
    assert modes.deadline == math.inf
    modes.take(0.0, MONDAY + length(fridge(60)) + DAY)
    assert modes.take_findings() == []
