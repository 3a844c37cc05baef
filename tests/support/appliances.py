"""Simulated appliances, whose true stays are known, and the ways in which sensors report them."""

import numpy as np

MINUTE, HOUR, DAY = 60.0, 3600.0, 86_400.0
MONDAY = 1_767_571_200.0
DISHWASHER = ((80, 10), (2000, 15), (80, 40), (2000, 12), (30, 20))  # watts and minutes
WASHER = ((100, 5), (2100, 18), (180, 50), (450, 10))


def fridge(cycles, seed=0, on=15, off=35, watts=95):
    """Stays, as (level, seconds)."""
    rng = np.random.default_rng(seed)
    return [
        (level, rng.normal(minutes, minutes / 10) * MINUTE)
        for _ in range(cycles)
        for level, minutes in ((0, off), (watts, on))
    ]


def programme(steps, runs, seed=0, daily=0.8):
    """It starts at about 19:00 on a share `daily` of the days."""
    rng, stays, day, time = np.random.default_rng(seed), [], 0, 0.0
    for _ in range(runs):
        day += rng.geometric(daily)
        start = (day - 1) * DAY + rng.normal(19, 1.5) * HOUR
        run = [(watts, rng.normal(minutes, 0.06 * minutes) * MINUTE) for watts, minutes in steps]
        stays += [(0, start - time), *run]
        time = start + sum(seconds for _, seconds in run)
    return stays


def report(stays, every=30.0, on_change=False, noise=0.015, seed=0):
    """Values and times: a reading `every` so many seconds, at each switch, or both."""
    levels, lengths = zip(*stays, strict=True)
    ends = np.cumsum(lengths)
    times = np.arange(0, ends[-1], every) if every else np.zeros(1)
    if on_change or not every:
        times = np.union1d(times, ends[:-1])
    values = np.array(levels)[np.searchsorted(ends, times, side="right")]
    if values.dtype.kind == "U":
        return values.tolist(), MONDAY + times
    jitter = np.random.default_rng(seed).normal(1, noise, len(times))
    return np.round(values * jitter, 1), MONDAY + times


def door(days, seed=0, per_day=6):
    """Opened for seconds, between 07:00 and 22:00."""
    rng, stays, time = np.random.default_rng(seed), [], 0.0
    for day in range(days):
        for start in np.sort(day * DAY + rng.uniform(7, 22, rng.poisson(per_day)) * HOUR):
            if start > time + 5:
                stays += [("closed", start - time), ("open", rng.lognormal(2.3, 0.5))]
                time = start + stays[-1][1]
    return [*stays, ("closed", days * DAY - time)]
