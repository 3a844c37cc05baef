"""An incident's kind, and its reason in a plain sentence: what was expected, and what came."""

import math
from collections import Counter
from collections.abc import Sequence

from predinf_stream.kernel import Record, Records
from predinf_stream.phrases import DAY
from predinf_stream.score import gauge as gauges
from predinf_stream.score import watch as watches

Explanation = tuple[str, str]  # The kind and the reason.
MAX_QUOTED = 40  # characters of a symbol


def quoted(symbol: str) -> str:
    return repr(symbol if len(symbol) <= MAX_QUOTED else symbol[:MAX_QUOTED] + "…")


def duration(seconds: float) -> str:
    units = ((DAY, "days"), (3600, "hours"), (60, "minutes"))
    size, unit = next((u for u in units if seconds >= 2 * u[0]), (1, "seconds"))
    return f"{_amount(seconds / size, seconds / size)} {unit}"


def _amount(value: float, scale: float) -> str:
    """The value, with enough digits to show a hundredth of `scale`."""
    digits = 2 - math.floor(math.log10(abs(scale) or abs(value) or 1))
    return f"{round(float(value), digits) + 0.0:.12g}"


def silent(cadence: float, waited: float) -> Explanation:
    return "silent", (
        f"Expected a reading about every {duration(cadence)}, "
        f"but none has come for {duration(waited)}."
    )


def held(watch: Record, slot: int, symbol: str, seconds: float, over: bool) -> Explanation:
    usual = math.exp(watch["hold_mean"][slot % watches.SLOTS])
    return "stuck" if seconds > usual else "surprise", (
        f"Expected {quoted(symbol)} to last about {duration(usual)}, "
        f"but it {'lasted' if over else 'has lasted'} {duration(seconds)}."
    )


def stuck(watch: Record, reading: str) -> Explanation | None:
    """A record run explains whatever other evidence it has caused."""
    slot, run = watch["slot"] % watches.SLOTS, watch["run"]
    longest = watch["longest_run"][slot]
    if watch["runs"][slot] < watches.MIN_RUNS:
        longest = watch["longest_of_all"]
    if watch["cause"] != watches.STUCK and (run < 6 or run <= 2 * longest or not longest):
        return None
    within = "at every reading" if longest == 1 else f"within {longest} readings"
    return "stuck", f"Expected a change {within}, but {reading} has come {run} times in a row."


def sequence(watch: Record, recent: Sequence[str]) -> Explanation:
    """Explain evidence from the learner. `recent` ends with the present symbol."""
    *past, symbol = recent
    if watch["cause"] == watches.CHANGE:
        return "change", (
            "Expected the pattern learned so far, but the latest readings follow another "
            f"(…{_listed(recent[-8:])})."
        )
    if watch["cause"] == watches.SEQUENCE:
        return "surprise", (
            f"Expected the usual order of readings, but {_listed(recent[-8:])} came, "
            "much less likely than any stretch before."
        )
    length, usual = _usual_successor(past, symbol)
    expected = f"{quoted(usual)} after {_listed(past[-length:])}" if usual else "a usual reading"
    odds = _amount(2 ** min(watch["surprise"], 39), 10 * 2 ** min(watch["surprise"], 39))
    return "surprise", f"Expected {expected}, but {quoted(symbol)} came, a chance of 1 in {odds}."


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


def number(gauge: Record, views: Records, value: float, unit: str) -> Explanation:
    """Explain a record in one of the views. `unit` is that of a counter's rate, or empty."""
    view, readings = views[gauge["strongest"] % len(views)], views[gauges.READING]
    low, high, source = readings["low"], readings["high"], view["source"]

    def amount(quantity: float) -> str:
        return _amount(quantity, high - low) + unit

    unexpected = (
        "surprise",
        f"Expected about {amount(gauge['expected'])}, but {amount(value)} came.",
    )
    if max(low - value, value - high) > (high - low) / 20:
        usual = amount(low) if low == high else f"{amount(low)} to {amount(high)}"
        return "level", f"Expected {usual}, as so far, but {amount(value)} came."
    if gauge["strongest"] == gauges.NEW_LEVEL:
        return "level", f"Expected one of the usual levels, but {amount(value)} came."
    if gauge["strongest"] == gauges.NEW_STEP:
        return unexpected
    if source == gauges.LEVEL:
        return "level", (
            f"Expected an average of {amount(view['low'])} to {amount(view['high'])}, "
            f"but the latest readings average {amount(gauge['seen'])}."
        )
    if source in (gauges.OFF_DAY, gauges.OFF_WEEK):
        when = "time of day" if source == gauges.OFF_DAY else "time of the week"
        return "level", (
            f"Expected about {amount(gauge['usual'])} at this "
            f"{'point of the cycle' if gauge['period'] else when}, but {amount(value)} came."
        )
    if source == gauges.ACTIVITY or (source == gauges.ERROR and view["window"] > 1):
        now = "more restless" if gauge["seen"] > view["centre"] else "steadier"
        return "change", (
            f"Expected changes of about {amount(gauge['usual_step'])} a reading, "
            f"but the readings have become much {now}."
        )
    if view["window"] > 1:
        return "surprise", (
            f"Expected the usual order of levels, but the readings up to {amount(value)} "
            "came in a much less likely one."
        )
    return unexpected
