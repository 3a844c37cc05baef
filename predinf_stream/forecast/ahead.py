"""A number many steps ahead: simple rules, each weighed by how it has done over that distance.

A rule is a profile, such as none, the usual day or yesterday, plus the recent offset from it.
"""

import math
from collections.abc import Iterator

import numpy as np

from predinf_stream.forecast.prediction import TAIL, Band
from predinf_stream.kernel import Floats

_SHARPNESS = 8  # A rule that has erred 9% more than the best gets half its weight.
_SHORT_MEAN = 6  # steps
_FURTHEST = 1e6  # steps


def find_period(values: Floats) -> int:
    """The length in steps of a clear cycle in `values`, or 0."""
    if (count := len(values)) < 100:
        return 0
    centred = np.clip(values, *np.sort(values)[[count // 50, -1 - count // 50]])
    centred -= centred.mean()
    lags = np.arange(count * 2 // 5)
    power = np.abs(np.fft.rfft(centred, 2 * count)) ** 2
    energy = np.cumsum(centred**2)
    overlap = (energy[count - 1 - lags] + energy[-1] - energy[lags]) / 2
    likeness = np.fft.irfft(power)[lags] / np.maximum(overlap, 1e-300)
    # A cycle first grows unlike itself, and then like itself again.
    likeness[np.minimum.accumulate(likeness) > 0] = 0
    best = int(likeness.argmax())
    return best if likeness[best] >= 0.4 and best < lags[-1] else 0


def _moving_mean(values: Floats, length: int) -> Floats:
    if length > _SHORT_MEAN:  # A spike would stay in it for long.
        values = np.clip(values, *np.quantile(values, (0.03, 0.97)))
    totals = np.cumsum(np.concatenate([np.full(length, values[0]), values]) - values[0])
    return np.asarray(values[0] + (totals[length:] - totals[:-length]) / length)


def _middle_mean(values: Floats, weights: Floats) -> float:
    """The mean of the middle half by weight, so that a rule which echoes a spike is left out."""
    order = np.argsort(values)
    shares = np.diff(np.clip(np.cumsum(weights[order]), 0.25, 0.75), prepend=0.25)
    return float(2 * shares @ values[order])


class Extrapolation:
    """`series` has equal steps, with NaN for gaps, and `day` steps a day, or 0 without times.

    `scatter` is a sample of how single readings lie about the steps' means.
    """

    def __init__(self, series: Floats, day: int = 0, scatter: Floats | None = None) -> None:
        self._known = ~np.isnan(series)
        steps = np.arange(len(series))
        self._series = np.interp(steps, steps[self._known], series[self._known])
        self._lag = day if len(series) > 2 * day > 0 else len(series) // 4
        self._slope = self._find_trend()
        self._scatter = np.zeros(1) if scatter is None or not len(scatter) else scatter
        self._rules = list(self._make_rules(day))
        self._untested = min(max(rule[1] for rule in self._rules), len(series) // 3)

    def _find_trend(self) -> float:
        """The slope that the series keeps to, or 0. Its resets, such as refills, are cut out."""
        series, lag = self._series, self._lag
        if not lag:
            return 0.0
        slopes = (series[lag:] - series[:-lag]) / lag
        slope, steps = float(np.median(slopes)), np.diff(series)
        if np.median(np.abs(slopes - slope)) >= abs(slope) / 2:
            return 0.0
        resets = -np.sign(slope) * steps > abs(slope) * lag + 10 * np.median(np.abs(steps))
        series[:-1] += np.cumsum(((steps - slope) * resets)[::-1])[::-1]
        return slope

    def _make_rules(self, day: int) -> Iterator[tuple[Floats, int, Floats, float]]:
        """Each is a profile that runs one period past the end, the period, offsets and a slope."""
        series, count = self._series, len(self._series)
        flat = np.zeros(count + 1)
        for length in (1, _SHORT_MEAN, day or count):
            yield flat, 1, _moving_mean(series, length), 0.0
        if self._slope:
            line = self._slope * np.arange(count)
            for length in (1, _SHORT_MEAN, self._lag):
                yield flat, 1, line + _moving_mean(series - line, length), self._slope
        found = find_period(series)
        of_days = day and abs(found / day - round(found / day)) < 0.05
        for period in (day, 0 if of_days else found):
            if 0 < period <= count * 2 // 3:
                for profile, length in self._profiles(period, weeks=period == day):
                    yield profile, length, np.zeros(count), 0.0
                    for mean in (1, _SHORT_MEAN, period):
                        yield profile, length, _moving_mean(series - profile[:count], mean), 0.0

    def _profiles(self, period: int, weeks: bool) -> Iterator[tuple[Floats, int]]:
        series, steps = self._series, np.arange(len(self._series) + 7 * period)
        # Before there are so many earlier turns, the first ones stand in for them.
        turns = np.maximum(steps // period, 1)
        places = steps[: len(series) + period]
        earlier = [places - (back % turns[: len(places)] + 1) * period for back in range(7)]
        past = series[np.maximum(earlier, 0)]
        usual = np.median(past, axis=0)
        # A brief spike in the last turn is not expected again.
        unusual = np.abs(past[0] - usual)
        reach = 3 * np.quantile(unusual[-period:], 0.8) + np.median(unusual)
        latest = np.clip(past[0], usual - reach, usual + reach)
        yield from ((latest, period), (usual, period), ((latest + usual) / 2, period))
        if weeks and len(series) > 8 * period:
            week_ago = series[np.maximum(steps - 7 * period, 0)]
            week_ago[: 7 * period] = usual[: 7 * period]
            yield week_ago, 7 * period

    def _forecasts(self, first: int, stop: int, steps: int) -> Floats:
        """Each rule's forecasts from these origins."""
        rows = np.empty((len(self._rules), stop - first))
        for row, (profile, period, offsets, slope) in zip(rows, self._rules, strict=True):
            phase = (steps - 1) % period + 1
            row[:] = profile[first + phase : stop + phase] + offsets[first:stop] + slope * steps
        return rows

    def at(self, steps: int) -> Band:
        count = len(self._series)
        tested = min(steps, count // 3)
        ahead = self._forecasts(count - 1, count, steps)[:, 0]
        known = self._known[self._untested + tested :]
        if not tested or not known.any():
            return Band(*[float(self._series[-1])] * 3)
        past = self._forecasts(self._untested, count - tested, tested)
        errors = (self._series[self._untested + tested :] - past)[:, known]
        losses = np.abs(errors).mean(axis=1) + 1e-300
        weights = (losses.min() / losses) ** _SHARPNESS
        weights /= weights.sum()
        missed = weights @ errors * math.sqrt(steps / tested)
        low, high = np.quantile(missed + np.resize(self._scatter, len(missed)), (TAIL, 1 - TAIL))
        expected, reach = _middle_mean(ahead, weights), float(high - low) / 2
        # A few days say little about which side the errors lie on.
        lean = float(high + low) / 4
        return Band(expected, expected + min(lean - reach, 0.0), expected + max(lean + reach, 0.0))

    def crossing(self, start: float, target: float) -> tuple[float, float, float]:
        """The steps until the forecast crosses `target`, and until its interval's ends do."""
        side, steps = (1 if target > start else -1), 0
        found, before = np.full(3, math.inf), np.full(3, side * (start - target))
        while steps < _FURTHEST and np.isinf(found).any():
            stride = max(steps // (16 if steps < 200 else 3), 1)
            past = side * (np.array(self.at(steps + stride)) - target)
            new = np.isinf(found) & (past >= 0)
            found[new] = steps - stride * before[new] / (past[new] - before[new] + 1e-300)
            steps, before = steps + stride, past
        expected, *ends = found.tolist()
        return expected, min(ends), max(ends)
