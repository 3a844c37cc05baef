"""What a search finds for one target.

The functions here take numbers when a link is watched, and arrays when it is fitted.
"""

import math
from collections.abc import Sequence
from typing import Any, Literal

import msgspec
import numpy as np

from predinf_stream.links.series import DAY, FIRST_WORD

OWN_LAGS = 24
MAX_LAG = 48
HARMONICS = 4
STRONG_BITS = 0.05  # Weaker links are only listed.
DEGREES_OF_FREEDOM = 8.0  # Errors are taken as Student's t, so that no one reading decides.
NOISE_RATE, BIAS_RATE = 1 / 32, 1 / 96  # How fast the recent noise and bias follow the errors.
_MOST_EVIDENCE = 3.0  # nats, from one reading
_FAR_OFF = 4.0  # scales


class Link(msgspec.Struct, frozen=True):
    """`source` predicts `target`, best at `lag` seconds, by `bits` for each reading.

    That is beyond the target's own past, the daily cycle and its other sources. It does not say
    that the source is a cause.
    """

    source: str
    target: str
    lag: float
    bits: float


class Term(msgspec.Struct, frozen=True):
    """A function of a source's value, `lag` of the target's readings back. 0 is the latest."""

    source: str
    lag: int
    shape: Literal["level", "change", "distance", "above", "equal"]
    knot: float = 0.0

    def of(self, value: Any, before: Any) -> Any:
        match self.shape:
            case "level":
                return value - self.knot
            case "change":
                return value - before
            case "distance":
                return abs(value - self.knot)
            case "above":
                return (value > self.knot) * 1.0
        return (value == self.knot) * 1.0


def sampling_time(previous: Any, time: Any, period: float) -> Any:
    """When a source is read for the target's reading at `previous`.

    It is somewhat later, so that it does not matter which of two sensors reports first. With one
    reading in each `period` it is not, since the source may echo those that were left out.
    """
    return previous if period else previous + 0.382 * (time - previous)


def latest_time(previous: Any, time: Any) -> Any:
    """When a source is read for lag 0. What comes along with a reading does not predict it."""
    quarter = (time - previous) / 4
    return time - quarter / (1 + quarter)  # At most a second.


def relative_noise(error: Any, usual_scale: float, least_scale: float) -> Any:
    """One error's part in the recent noise. It is bounded, so that a glitch hides little."""
    ratio = (error**2 + least_scale**2) / usual_scale**2
    return ratio / (1 + ratio / 32)


def bounded(error: Any, limit: Any) -> Any:
    return (abs(error + limit) - abs(error - limit)) / 2


def bias_step(error: Any, scale: float) -> Any:
    """One error's part in the recent bias, which is allowed for: a drift is no broken link."""
    return bounded(error, _FAR_OFF * scale)


def noise_factor(recent_noise: Any) -> Any:
    """What errors are divided by. `recent_noise` is their recent variance over the usual."""
    return (0.1 + 0.9 * recent_noise) ** 0.5


class Baseline(msgspec.Struct, frozen=True):
    """The regressors that come from the target's own past and the time of day."""

    symbols: list[float]  # Empty for numbers.
    knots: list[float]
    lags: int
    step: float  # The usual time between readings.
    harmonics: int  # Of the day.

    def regressors(self, past: Sequence[Any], previous: Any, time: Any) -> list[Any]:
        """`past` is newest first."""
        last, wait = past[0], (time - previous) / self.step
        if self.symbols:
            found = [(value == self.symbols[0]) * 1.0 for value in past[: self.lags]]
            found += [(value == symbol) * 1.0 for symbol in self.symbols[2:] for value in past[:2]]
            found.append(found[0] * found[1])
        else:
            found = [value - last for value in past[1 : self.lags]]
            found += [last - knot for knot in self.knots[:1]]
            found += [abs(last - knot) for knot in self.knots]
        # Else a counter would seem to be a source, since it tells how much time has passed.
        found += [wait, wait / (1 + wait)]
        if self.harmonics:
            turn = harmonic = math.e ** (2j * math.pi / DAY * (time % DAY))
            for _ in range(self.harmonics):
                found += [harmonic.real, harmonic.imag]
                harmonic = harmonic * turn
        return found


class Check(msgspec.Struct, frozen=True):
    """The regression without one source, to compare the whole one with."""

    source: str
    weights: list[float]
    scale: float
    threshold: float  # The evidence, in nats, at which the link counts as broken.


class LinkModel(msgspec.Struct, frozen=True):
    """A regression of a number's next change, or of the log odds of the commonest symbol.

    Weights are for a constant, the baseline and the terms, in that order.
    """

    patience: float
    period: float  # If not 0, only the first reading in each such period counts.
    baseline: Baseline
    terms: list[Term]
    ranges: list[tuple[float, float]]  # Where each term is known to hold.
    limits: tuple[float, float]  # The target's lowest and highest values so far.
    patiences: dict[str, float]  # For how long each source's reading stands.
    known_symbols: dict[str, list[float]]
    weights: list[float]
    scale: float  # Of its errors, and 0 for symbols.
    alone: list[float]  # The weights with no source.
    ahead: list[float] | None  # What the sources add to those, as known one reading before.
    alone_scale: float
    least_scale: float
    checks: list[Check]

    @property
    def reach(self) -> int:
        """How many of the target's readings a forecast looks back on."""
        return max(self.baseline.lags, *(term.lag + 1 for term in self.terms))

    def takes(self, number: float) -> bool:
        """Whether it is a reading of the kind that was learned."""
        return number < (FIRST_WORD if self.scale else math.inf)


class Found(msgspec.Struct, frozen=True):
    """A target's links, and the model that uses and watches the strong ones, if it has any."""

    links: list[Link]
    model: LinkModel | None = None


def evidence_of_break(
    outcome: Any, linked: Any, unlinked: Any, factor: Any, scale: float, check: Check
) -> Any:
    """The nats by which the prediction without a source did better than that with it.

    Both are judged on one scale, so that more noise is not taken for a break. A number that is
    far from the prediction without the source too says nothing against the link.
    """
    if not scale:
        sign = 1 - 2 * outcome
        nats = np.logaddexp(0, sign * linked) - np.logaddexp(0, sign * unlinked)
    else:
        spread, error = DEGREES_OF_FREEDOM * (factor * scale) ** 2, outcome - unlinked
        ratio = (spread + (outcome - linked) ** 2) / (spread + error**2)
        nats = (DEGREES_OF_FREEDOM + 1) / 2 * np.log(ratio)
        nats = nats * ((nats < 0) | (abs(error) < _FAR_OFF * factor * check.scale))
    return bounded(nats, _MOST_EVIDENCE)
