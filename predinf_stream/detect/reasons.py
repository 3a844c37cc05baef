"""An incident's kind, and its reason in a plain sentence: what came, and what usually does."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, Self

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


class _Writer(NamedTuple):
    """Writes a signal. A counter's is a rate, which people think of by the hour."""

    factor: float
    unit: str

    @classmethod
    def of(cls, numbers: Record, pace: Pace, unit: str) -> Self:
        if not numbers["counter"]:
            return cls(1.0, unit)
        return cls(HOUR if pace.tick else 1.0, f"{unit} {'an hour' if pace.tick else 'a reading'}")

    def one(self, value: float, scale: float) -> str:
        """With enough digits to show a difference of `scale`."""
        return phrases.number(value * self.factor, self.unit.strip(), scale * self.factor)

    def outside(self, value: float, low: float, high: float) -> tuple[str, str] | None:
        """The value and the range, if it is plainly outside."""
        gap = max(low - value, value - high)
        if gap <= (high - low) / 20:
            return None
        scale = min(5 * gap, high - low or gap)
        lowest, highest = self._replace(unit="").one(low, scale), self.one(high, scale)
        same = self.one(low, scale) == highest
        usual = f"about {highest}" if same else f"between {lowest} and {highest}"
        return self.one(value, scale), usual


def of_number(
    lead: int, numbers: Record, tails: Records, pace: Pace, unit: str, weekly: bool
) -> Explanation:
    """The plainest thing that is true, which need not be what the leading view saw."""
    write, verb = _Writer.of(numbers, pace, unit), "Counting" if numbers["counter"] else "Reads"
    value, last, expected = numbers[["value", "last", "expected"]].item()
    past_bar = (numbers["sizes"] > tails["bar"]) & (tails["bar"] > 0)
    ranges = numbers["extremes"][0].reshape(3, 2)[:, ::-1] * (-1, 1)
    reading = write.one(value, numbers["deviations"][0])
    run, usual_run = numbers["run"] + 1, tails["bar"][views.STUCK] - views.RUN_FLOOR + 1
    if lead in (views.STUCK, views.SMOOTHNESS) and run > 2 * usual_run + 2:
        return "stuck", (
            f"Stuck at {reading} for {pace.span(run)}; "
            f"it usually changes within {pace.span(max(usual_run, 1))}."
        )
    if found := write.outside(value, *ranges[0]):
        return "level", f"{verb} {found[0]}; it is usually {found[1]}."
    for view, usual in zip((views.HIGH_MEAN, views.HIGH_DRIFT), ranges[1:], strict=True):
        if lead in (view, view + 1) and (found := write.outside(numbers["means"][view], *usual)):
            return "level", (
                f"Has averaged {found[0]} over the last {pace.span(LENGTHS[view])}; "
                f"its average is usually {found[1]}."
            )
    if past_bar[views.OFF_DAY] and (found := write.outside(value, numbers["low"], numbers["high"])):
        when = "this time of the week" if weekly else "this time of day"
        return "level", f"{verb} {found[0]}; around {when} it is usually {found[1]}."
    if past_bar[views.ERROR] and value not in (last, expected):
        scale = min(abs(value - last), abs(value - expected))
        now, before, foreseen = (write.one(x, scale) for x in (value, last, expected))
        return "surprise", f"{verb} {now}, straight after {before}; about {foreseen} was expected."
    if lead == views.NEW_VALUE:
        return "level", f"{verb} {reading}, which is not one of its usual values."
    lately = pace.span(max(LENGTHS[lead], views.SHORT))
    if lead in (views.SMOOTHNESS, views.ERRORS, views.LONG_ERRORS):
        how = "smoother" if lead == views.SMOOTHNESS else "more erratic"
        return "change", f"{verb} {reading}, and has been far {how} than usual for {lately}."
    return "surprise", f"{verb} {reading}; its course over the last {lately} is unusual for it."


def accepted(numbers: Record, seconds: float, pace: Pace, unit: str) -> str:
    level = _Writer.of(numbers, pace, unit).one(numbers["centre"], numbers["deviations"][0])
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
