"""An incident's kind, and its reason in a plain sentence: what came, and what usually does."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from predinf_stream import phrases
from predinf_stream.detect import numbers as views
from predinf_stream.detect import symbols as evidence
from predinf_stream.detect.episodes import NOMINAL_TICK
from predinf_stream.detect.numbers import LENGTHS
from predinf_stream.kernel import Record, Records
from predinf_stream.phrases import HOUR, quoted

Explanation = tuple[str, str]  # The kind and the reason.
RECOVERED = "Recovered: the readings are as usual again."


class Pace(NamedTuple):
    tick: float  # Seconds between readings, or 0 if that means nothing.

    def span(self, readings: float) -> str:
        if self.tick:
            return phrases.duration(readings * self.tick)
        return "one reading" if round(readings) == 1 else f"{readings:,.0f} readings"


def _writer(numbers: Record, pace: Pace, unit: str, scale: float) -> Callable[[float], str]:
    """Writes a signal. A counter's is a rate, which people think of by the hour."""
    if not numbers["counter"]:
        return lambda value: phrases.number(value, unit, scale)
    factor, per = (HOUR, "an hour") if pace.tick else (1.0, "a reading")
    return lambda rate: f"{phrases.number(max(rate, 0) * factor, unit, scale * factor)} {per}"


def _between(low: str, high: str) -> str:
    return f"about {low}" if low == high else f"between {low} and {high}"


def of_number(
    lead: int, numbers: Record, tails: Records, pace: Pace, unit: str, weekly: bool
) -> Explanation:
    """The plainest thing that is true, which need not be what the leading view saw."""
    value, centre, sizes, bars = (
        *(float(numbers[name]) for name in ("value", "centre")),
        numbers["sizes"],
        tails["bar"],
    )
    past_bar = (sizes > bars) & (bars > 0)

    def usual_range(view: int) -> tuple[float, float]:
        floor = 1.5 * sizes[view : view + 2].min()  # A bar this low was never tested.
        below, above = (bar if bar > floor else 0.0 for bar in bars[[view + 1, view]])
        return centre - below, centre + above

    low, high = usual_range(views.HIGH)
    write = _writer(numbers, pace, unit, high - low or abs(value - centre))
    now = f"{'Counting' if numbers['counter'] else 'Reads'} {write(value)}"
    run, usual_run = numbers["run"] + 1, bars[views.STUCK] - views.RUN_FLOOR + 1
    if lead in (views.STUCK, views.SMOOTHNESS) and run > 2 * usual_run + 2:
        return "stuck", (
            f"Stuck at {write(value)} for {pace.span(run)}; "
            f"it usually changes within {pace.span(max(usual_run, 1))}."
        )
    if max(low - value, value - high) > (high - low) / 5:
        return "level", f"{now}; it is usually {_between(write(low), write(high))}."
    if views.HIGH_MEAN <= lead <= views.LOW_DRIFT:
        view = lead - (lead - views.HIGH) % 2
        low, high = usual_range(view)
        write = _writer(numbers, pace, unit, high - low or abs(numbers["means"][view] - centre))
        return "level", (
            f"Has averaged {write(numbers['means'][view])} over the last {pace.span(LENGTHS[view])}"
            f"; its average is usually {_between(write(low), write(high))}."
        )
    if past_bar[views.OFF_DAY] and not numbers["low"] <= value <= numbers["high"]:
        usual = _between(write(numbers["low"]), write(numbers["high"]))
        when = "this time of the week" if weekly else "this time of day"
        return "level", f"{now}; around {when} it is usually {usual}."
    if past_bar[views.ERROR] and write(value) not in map(
        write, numbers[["expected", "last"]].item()
    ):
        return "surprise", (
            f"{now}, straight after {write(numbers['last'])}; "
            f"about {write(numbers['expected'])} was expected."
        )
    if lead == views.NEW_VALUE or lead in (views.HIGH, views.LOW):
        return "level", f"{now}, which is not one of its usual values."
    if lead == views.SMOOTHNESS:
        return "change", (
            f"{now}, and has been far smoother than usual for {pace.span(LENGTHS[lead])}."
        )
    if lead in (views.ERRORS, views.LONG_ERRORS):
        return "change", (
            f"{now}, and has been far more erratic than usual for {pace.span(LENGTHS[lead])}."
        )
    lately = pace.span(max(LENGTHS[lead], views.SHORT))
    return "surprise", f"{now}; its course over the last {lately} is unlike its usual ones."


def accepted(numbers: Record, seconds: float, pace: Pace, unit: str) -> str:
    level = _writer(numbers, pace, unit, numbers["deviation"])(numbers["centre"])
    steady = phrases.duration(seconds) if pace.tick else pace.span(seconds / NOMINAL_TICK)
    return f"Accepted as the new normal: it has kept on like this, around {level}, for {steady}."


def of_symbols(lead: int, symbols: Record, recent: Sequence[str], pace: Pace) -> Explanation:
    """`recent` ends with the present symbol."""
    *past, symbol = recent
    run, longest = symbols["run"], evidence.longest_run(symbols)
    # A record run explains whatever other evidence it has caused.
    if lead == evidence.RUN or (run >= 6 and run > 2 * longest > 0):
        return "stuck", (
            f"Stuck at {quoted(symbol)} for {pace.span(run)}; "
            f"it usually changes within {pace.span(longest)}."
        )
    if lead == evidence.SEQUENCE:
        return "surprise", (
            f"Expected the usual order of readings, but {_listed(recent[-8:])} came, "
            "much less likely than any stretch before."
        )
    if lead != evidence.SYMBOL:
        return "change", (
            "Expected the pattern learned so far, but the latest readings follow another "
            f"(…{_listed(recent[-8:])})."
        )
    length, usual = _usual_successor(past, symbol)
    expected = f"{quoted(usual)} after {_listed(past[-length:])}" if usual else "a usual reading"
    odds = phrases.number(2 ** min(symbols["surprise"], 39))
    return "surprise", f"Expected {expected}, but {quoted(symbol)} came, a chance of 1 in {odds}."


def end_of_symbols(symbols: Record) -> str:
    if evidence.run_strength(symbols) > 1:
        return f"Accepted as the new normal after {symbols['run']:,} equal readings."
    if symbols["relearning"]:
        return "Accepted as the new normal: the pattern has changed, and the new one is learned."
    return RECOVERED


def _listed(symbols: Sequence[str]) -> str:
    return ", ".join(map(quoted, symbols))


def _usual_successor(past: list[str], instead_of: str) -> tuple[int, str | None]:
    """What has lately followed the same last few symbols, and how many of them matched."""
    for length in (3, 2, 1):
        followers = Counter(
            past[i] for i in range(length, len(past)) if past[i - length : i] == past[-length:]
        )
        del followers[instead_of]
        if followers:
            return length, followers.most_common(1)[0][0]
    return 0, None
