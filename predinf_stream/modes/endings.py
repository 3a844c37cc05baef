"""When a mode's stay ends: after its usual length, or at its usual time of day or week."""

import math
from typing import Any, NamedTuple

import numpy as np

from predinf_stream.kernel import Floats
from predinf_stream.phrases import DAY, HOUR, MINUTE

RECENT_STAYS = 48
SLOT = 5 * MINUTE
SLOTS_A_DAY = round(DAY / SLOT)
_BLURS = (2, 6, 24)  # slots
# Which days of the week are alike. The epoch began on a Thursday.
_EVERY_DAY, _WEEKENDS, _EACH_DAY = (0,) * 7, (0, 0, 1, 1, 0, 0, 0), tuple(range(7))
_PRIOR = 0.2  # stays
_CLOCK_NATS = 3.0  # The price of each kind of day that is told apart.
_FAR = 2.0 ** np.arange(-1, 40)


class Ending(NamedTuple):
    """A cumulative hazard, over a stay's age, or over the wall clock if it has a `period`."""

    places: Floats
    hazard: Floats
    period: float = 0.0
    resolution: float = 0.0  # How finely it tells the time.

    def _at(self, place: Any) -> Any:
        if not self.period:
            return np.interp(place, self.places, self.hazard)
        turns, within = divmod(place, self.period)
        return turns * self.hazard[-1] + np.interp(within, self.places, self.hazard)

    def survival(self, age: float, clock: float, start: float, end: float) -> float:
        """The chance of lasting `end` seconds more, if it lasts `start` more."""
        place = clock % self.period if self.period else age
        before, after = self._at(np.array((place + start, place + end))).tolist()
        return math.exp(before - after)

    def remaining(self, age: Any, clock: Any, hazard: Floats) -> Floats:
        """The seconds until so much more hazard has passed: −log of the chance of lasting."""
        place = clock % self.period if self.period else age
        turns, within = 0.0, self._at(place) + hazard
        if self.period:
            turns, within = divmod(within, self.hazard[-1])
        ends = np.interp(within, self.hazard, self.places) + (turns * self.period - place)
        return np.maximum(ends, 0.0)  # type: ignore[no-any-return]


def by_length(lengths: Floats) -> Ending:
    """The recent lengths, with room for a new record at either end."""
    ordered = np.sort(lengths[-RECENT_STAYS:])
    count, quarter = len(ordered), min(len(ordered) - 1, len(ordered) // 4 + 1)
    least = ordered[count // 2] * max(0.02, 0.5 / count**2)
    below = max(float(ordered[quarter] - ordered[0]) / 2, least)
    above = max(float(ordered[-1] - ordered[-1 - quarter]), least)
    places = np.concatenate(([max(ordered[0] - below, 0.0)], ordered, ordered[-1] + above * _FAR))
    hazard = -np.log1p(-np.arange(count + 1) / (count + 1))
    return Ending(places, np.append(hazard, hazard[-1] + 2 * np.log1p(_FAR)))


def best_ending(starts: Floats, lengths: Floats) -> Ending:
    """By the clock, if that foretells stays left out better. `starts` are on the wall clock."""
    span = starts[-1] + lengths[-1] - starts[0]
    steady = np.log(lengths).std() < 0.35 and lengths.mean() < 3 * HOUR
    if len(lengths) < 4 or span < 3 * DAY or lengths.mean() < 20 * MINUTE or steady:
        return by_length(lengths)
    weeks = (_EVERY_DAY, _WEEKENDS, _EACH_DAY) if span >= 13 * DAY else (_EVERY_DAY,)
    firsts, lasts = (np.floor(x / SLOT).astype(np.int64) for x in (starts, starts + lengths))
    slots = 7 * SLOTS_A_DAY
    ends = np.bincount(lasts % slots, minlength=slots)
    begins = np.bincount(firsts % slots, minlength=slots)
    at_risk = np.cumsum(begins - ends) + ends + (lasts // slots - firsts // slots).sum()
    fits = [_by_clock(ends, at_risk, days, blur) for days in weeks for blur in _BLURS]
    score, ending = max(fits, key=lambda fit: fit[0])
    return ending if score > _length_score(lengths) else by_length(lengths)


def _by_clock(ends: Any, at_risk: Any, days: tuple[int, ...], blur: int) -> tuple[float, Ending]:
    """The log-density of each stay's end under the other stays, and the hazard."""
    weights = blur - np.abs(np.arange(1 - blur, blur))
    weights = weights / weights.sum()
    alike = np.equal.outer(days, days).astype(np.float64)

    def pooled(counts: Any) -> Floats:
        week = (alike @ counts.reshape(7, -1)).ravel()
        return np.convolve(
            np.concatenate((week[1 - blur :], week, week[: blur - 1])), weights, "valid"
        )

    ended = pooled(ends) + _PRIOR * ends.sum() / (at_risk.sum() + 1)
    risked, own = pooled(at_risk) + _PRIOR, weights.max()
    hazard = -np.log1p(-ended / risked)
    hit = ends > 0
    chances = (ended[hit] - own) / np.maximum(risked[hit] - (1 + own) / 2, _PRIOR)
    score = ends[hit] @ np.log(np.minimum(chances, 1) / SLOT) - (at_risk - ends) @ hazard
    hazard = hazard[:SLOTS_A_DAY] if days == _EVERY_DAY else hazard
    places = SLOT * np.arange(len(hazard) + 1, dtype=np.float64)
    score -= _CLOCK_NATS * len(set(days))
    return float(score), Ending(
        places, np.append(0.0, np.cumsum(hazard)), float(places[-1]), blur * SLOT
    )


def _length_score(lengths: Floats) -> float:
    """The same log-density from lengths alone, at the best of a few widths of kernel."""
    logs = np.log(np.maximum(lengths, SLOT))
    squares = (logs[:, None] - logs) ** 2 + np.diag(np.full(len(logs), np.inf))
    scores = []
    for share in (1 / 8, 1 / 3, 1):
        widths = np.maximum(share * logs.std(), SLOT / np.exp(logs))[:, None]
        densities = np.exp(-squares / (2 * widths**2)) / (widths * math.sqrt(2 * math.pi))
        scores.append(np.sum(np.log(densities.sum(axis=1) / (len(logs) - 1) + 1e-3) - logs))
    return float(max(scores))
