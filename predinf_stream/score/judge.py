"""The kernels that Python calls to score readings: one at a time, or until the next event."""

import numpy as np

from predinf_stream.kernel import Codes, Floats, Record, Records, step_kernel, subkernel
from predinf_stream.score.cycle import usual_at
from predinf_stream.score.forecast import expect
from predinf_stream.score.gauge import cycle_clock, measure, weekly
from predinf_stream.score.watch import (
    CHANGE,
    NOTHING,
    NUMBER,
    RECENT,
    SLOTS,
    conclude,
    hold_limits,
    note,
    weigh_duration,
    weigh_run,
    weigh_surprise,
)
from predinf_stream.symbolise.quantiser import BINS, CATEGORIES

DECLARED = 1.5  # The strength of a change of pattern that the learner has declared.
RECORD_SECONDS, RECORD_READINGS = 1e7, 1e5  # Records fade over the longer of these.

# The rows of a batch's table. A time is NaN where none was given.
TIME, SPAN, HELD, SIGNAL, SURPRISE, CHANGE_EVIDENCE, SCORE = range(7)
ROWS = 7


@subkernel
def _fade(time: float, span: float) -> float:
    return (
        1 / RECORD_READINGS if np.isnan(time) else min(span / RECORD_SECONDS, 1 / RECORD_READINGS)
    )


@subkernel
def _weigh_change(watch: Record, change: float) -> None:
    note(watch, CHANGE, DECLARED if change >= 1 else 0.9 * change)
    watch.change = change


@step_kernel
def judge_symbol(
    watches: Records,
    code: int,
    time: float,
    span: float,
    held: float,
    surprise: float,
    change: float,
) -> tuple[float, int]:
    """The reading's anomaly score, and whether an incident starts or ends with it."""
    watch = watches[0]
    weigh_surprise(watch, code, surprise, _fade(time, span))
    _weigh_change(watch, change)
    if held > 0:
        weigh_duration(watch, held)
    weigh_run(watch, min(code, SLOTS - 1), code == watch.recent[(watch.n - 1) % RECENT])
    event = conclude(watch, code, surprise, 0.0)
    return watch.score, event


@step_kernel
def judge_number(
    watches: Records,
    gauges: Records,
    forecasts: Records,
    levels: Records,
    views: Records,
    cycles: Records,
    code: int,
    time: float,
    span: float,
    held: float,
    value: float,
    surprise: float,
    change: float,
) -> tuple[float, int]:
    """As `judge_symbol`."""
    watch, gauge, forecast = watches[0], gauges[0], forecasts[0]
    fade, same = _fade(time, span), value == forecast.last
    novel, sure = measure(gauge, forecast, levels, views, cycles, value, time, surprise, fade)
    note(watch, NUMBER, sure)
    if gauge.coding == CATEGORIES:
        weigh_surprise(watch, code, surprise, fade)
    else:
        watch.gain = 0.0
    if gauge.coding == CATEGORIES or (gauge.steady and not gauge.jumpy):
        _weigh_change(watch, change)
    if held > 0 and gauge.coding != BINS:
        weigh_duration(watch, held)
    weigh_run(watch, 0 if gauge.coding == BINS else min(code, SLOTS - 1), same)
    event = conclude(watch, code, surprise, novel)
    return watch.score, event


@step_kernel
def judge_symbols(watches: Records, codes: Codes, table: Floats, start: int) -> tuple[int, int]:
    """Fill the table's scores from `start` until an event. Return where to go on, and the event."""
    for i in range(start, len(codes)):
        table[SCORE, i], event = judge_symbol(
            watches,
            int(np.int64(codes[i])),
            table[TIME, i],
            table[SPAN, i],
            table[HELD, i],
            table[SURPRISE, i],
            table[CHANGE_EVIDENCE, i],
        )
        if event != NOTHING:
            return i + 1, event
    return len(codes), NOTHING


@step_kernel
def judge_numbers(
    watches: Records,
    gauges: Records,
    forecasts: Records,
    levels: Records,
    views: Records,
    cycles: Records,
    codes: Codes,
    table: Floats,
    start: int,
) -> tuple[int, int]:
    """As `judge_symbols`."""
    for i in range(start, len(codes)):
        table[SCORE, i], event = judge_number(
            watches,
            gauges,
            forecasts,
            levels,
            views,
            cycles,
            int(np.int64(codes[i])),
            table[TIME, i],
            table[SPAN, i],
            table[HELD, i],
            table[SIGNAL, i],
            table[SURPRISE, i],
            table[CHANGE_EVIDENCE, i],
        )
        if event != NOTHING:
            return i + 1, event
    return len(codes), NOTHING


@step_kernel
def forecast_next(
    gauges: Records, forecasts: Records, cycles: Records, time: float
) -> tuple[float, float, float]:
    """The expected value and the interval's ends, for a next reading at `time` (or NaN)."""
    clock = cycle_clock(gauges[0], time, 1)
    usual = np.nan if np.isnan(clock) else usual_at(cycles[1 if weekly(cycles) else 0], clock)
    return expect(forecasts[0], usual)


@step_kernel
def longest_hold(watches: Records) -> float:
    """The seconds for which the present value may hold without an alarm."""
    return float(np.exp(hold_limits(watches[0], watches[0].slot % SLOTS)[1]))
