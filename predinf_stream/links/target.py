"""A stream as something to be predicted: its rows, and what its own past makes of them."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from predinf_stream.kernel import Floats, Ints
from predinf_stream.links.model import HARMONICS, OWN_LAGS, Baseline, latest_time, sampling_time
from predinf_stream.links.regression import Outcome, Regression
from predinf_stream.links.series import DAY, MIN_CHANGES, MINUTE, TimedSeries, first_of_each

MIN_ROWS = 150
MAX_ROWS = 16_384
_FILLED_ROWS = 4_096
_PERIODS = (MINUTE, 10 * MINUTE)  # A slow effect is lost in the noise of quick readings.


class Target:
    """`times` and `values` are the readings, and `rows` the places of those that are predicted.

    With a `period`, they are only the first reading in each. `filled` says that some were not
    reported, but held from the reading before.
    """

    def __init__(
        self,
        name: str,
        series: TimedSeries,
        times: Floats,
        values: Floats,
        period: float = 0.0,
        filled: bool = False,
    ) -> None:
        self.name, self.series, self.period, self.filled = name, series, period, filled
        self.times, self.values = times[-MAX_ROWS:], values[-MAX_ROWS:]
        gaps = np.diff(self.times)
        self.step = float(np.median(gaps))
        self.patience = 3 * float(np.quantile(gaps, 0.95))
        lags = min(OWN_LAGS, len(self.times) // 10)
        # More of them over part of a day would swing wildly where they are tested.
        harmonics = min(HARMONICS, int(HARMONICS * np.minimum(gaps, self.patience).sum() / DAY))
        self.baseline = Baseline(series.symbols, series.knots, lags, self.step, harmonics)
        pauses = np.cumsum(np.append(0, gaps > self.patience))
        self.rows = lags + np.flatnonzero(pauses[lags:] == pauses[:-lags])

    def regressors(self, baseline: Baseline, rows: Ints) -> Floats:
        past = [self.values[rows - lag] for lag in range(1, baseline.lags + 1)]
        return np.array(baseline.regressors(past, self.times[rows - 1], self.times[rows]))

    @cached_property
    def questions(self) -> list[Outcome]:
        """A number's change. Of a symbol: is it the commonest; if not, the next; and so on."""
        values, asked = self.values[self.rows], np.ones(len(self.rows))
        if not self.series.symbols:
            least = max(self.series.resolution / 12**0.5, 1e-6 * float(values.std()))
            return [Outcome(values - self.values[self.rows - 1], asked, least)]
        found = []
        for symbol in self.series.symbols:
            answers = (values == symbol) * 1.0
            if np.count_nonzero(np.diff(answers[asked > 0])) < MIN_CHANGES:
                break
            found.append(Outcome(answers, asked, 0.0))
            asked = asked - answers
        return found

    @cached_property
    def alone(self) -> list[tuple[Outcome, Floats]]:
        """Each question, and what the target's own past and the day predict of it."""
        regressors, found = self.regressors(self.baseline, self.rows), []
        for outcome in self.questions:
            predicted = Regression(regressors, outcome).predicted
            if outcome.least_scale:
                outcome = outcome.allowing_for_noise(predicted)
                predicted = Regression(regressors, outcome, predicted).predicted
            found.append((outcome, predicted))
        return found

    @cached_property
    def surprises(self) -> Floats:
        """What the target's own past and the day leave unexplained, for each outcome and row."""
        scores = np.array([np.multiply(*each.linearised(guess)) for each, guess in self.alone])
        daily = self.daily_means(scores, self.rows)
        share = (scores * daily).sum(axis=1) / ((daily**2).sum(axis=1) + 1e-300)
        return np.asarray(scores - np.clip(2 * share, 0, 1)[:, None] * daily)

    def covers_days(self, rows: Ints) -> bool:
        return len(rows) * float(np.diff(self.times)[rows - 1].mean()) >= 2 * DAY

    def daily_means(self, columns: Floats, rows: Ints) -> Floats:
        """Each column's mean at the same time on the other days: a daily cycle of any shape."""
        if not self.covers_days(rows):
            return np.zeros_like(columns)
        count = int(np.clip(round(DAY / self.step), 1, len(rows) // 2))
        slots = np.rint((self.times[rows] - self.times[rows[-1]]) / DAY * count).astype(int) % count
        others = np.bincount(slots)[slots] - 1
        sums = np.array([np.bincount(slots, column)[slots] for column in columns])
        return np.asarray((sums - columns * (others > 0)) / np.maximum(others, 1))

    @cached_property
    def sampling_times(self) -> tuple[Floats, Floats]:
        """For each reading, when a source is read for lag 0 and for lag 1."""
        previous = np.append(self.times[0], self.times[:-1])
        earlier = sampling_time(previous, self.times, self.period)
        return earlier if self.period else latest_time(previous, self.times), earlier


def targets_of(name: str, series: TimedSeries) -> Iterator[Target]:
    """The ways to look at a stream: as reported, and at a slower pace if it is quick."""
    for target in _views(name, series):
        if len(target.rows) >= MIN_ROWS and target.step > 0 and target.questions:
            yield target


def _views(name: str, series: TimedSeries) -> Iterator[Target]:
    whole = series.times >= series.whole_from
    times, values = series.times[whole], series.values[whole]
    if not series.varies or len(times) < 2 * MIN_CHANGES:
        return
    gaps = np.diff(times)
    short, usual, long = np.quantile(gaps, [0.1, 0.5, 0.9])
    if series.symbols and usual > 1 and long > 3 * short:
        # It reports on change, so there is as much to predict in when it does not.
        step = max(usual / 8, np.minimum(gaps, series.patience).sum() / _FILLED_ROWS)
        extra = np.where(gaps > series.patience, 0, np.maximum(gaps / step - 0.5, 0)).astype(int)
        of = np.repeat(np.arange(len(times)), np.append(extra, 0) + 1)
        steps = np.arange(len(of)) - np.searchsorted(of, of)
        times, values = times[of] + steps * step, values[of]
        if len(times) >= MIN_ROWS:
            yield Target(name, series, times, values, filled=True)
        return
    if len(times) >= MIN_ROWS:
        yield Target(name, series, times, values)
    for period in _PERIODS:
        if period > 3 * usual and len(kept := first_of_each(period, series.times)) >= MIN_ROWS:
            yield Target(name, series, series.times[kept], series.values[kept], period)
