"""Uses a stream's proved links at each reading, and says when one no longer holds."""

import math
from array import array
from bisect import bisect_right
from collections.abc import Mapping
from operator import mul
from typing import Any, NamedTuple, Self

import msgspec

from predinf_stream import phrases
from predinf_stream.links.model import (
    BIAS_RATE,
    MAX_LAG,
    NOISE_RATE,
    STRONG_BITS,
    Found,
    LinkModel,
    bias_step,
    evidence_of_break,
    latest_time,
    noise_factor,
    relative_noise,
    sampling_time,
)
from predinf_stream.links.series import DAY, FIRST_WORD, MINUTE, SeriesRecorder, as_number
from predinf_stream.stream.api import Stream
from predinf_stream.symbolise.readings import Reading, as_symbol

ACCEPTED_AFTER = 7 * DAY
PAST = MAX_LAG + 2
_REPEAT_READINGS = 50


class LinkEvent(NamedTuple):
    """A link has broken, or that is over. A start is repeated while the link stays broken."""

    event: str  # "start" or "end"
    reason: str

    def apply(self, stream: Stream, time: float) -> bool:
        """Returns whether it started an alarm."""
        if self.event == "start":
            return stream.open_incident("link", self.reason, time)
        stream.close_incident(self.reason, time)
        return False


class Evidence(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """What has built up against a target's links."""

    noise: float = 1.0
    sums: dict[str, tuple[float, float]] = {}  # For each source, the nats and when they began.
    broken: str | None = None  # A source.
    announced: float = 0.0
    biases: list[float] = []  # Of the model, and then of each check.


class LinkState(msgspec.Struct, gc=False):
    """What is kept for a stream that is a link's source or target."""

    found: Found = Found([])
    searched: int = 0  # The readings that `found` rests on.
    evidence: Evidence = Evidence()
    times: list[float] = []  # The readings that the model predicts from, newest first.
    values: list[float] = []
    tail: SeriesRecorder | None = None  # The latest readings, while it is a source.
    given: float | None = None  # As last worked out, for the reading to come.
    last: Reading = None
    changed_at: float | None = None

    def note(self, value: Reading, time: float, evidence: Evidence | None) -> None:
        number = as_number(value)
        if value != self.last:
            self.last, self.changed_at = value, None if self.last is None else time
        if self.tail:
            self.tail.add(time, number)
        if evidence:
            self.evidence = evidence
        self.note_own(number, time)

    def note_own(self, number: float, time: float) -> None:
        model = self.found.model
        if model and model.takes(number) and self._is_next(model, time):
            if self.times and not 0 < time - self.times[0] <= model.patience:
                self.times, self.values = [], []
            self.times = [time, *self.times[: PAST - 1]]
            self.values = [number, *self.values[: PAST - 1]]

    @property
    def strong_sources(self) -> list[str]:
        return [link.source for link in self.found.links if link.bits >= STRONG_BITS]

    @property
    def in_doubt(self) -> bool:
        """Whether a link is broken or may be breaking, so that its model should not be replaced."""
        checks, sums = self.found.model.checks if self.found.model else [], self.evidence.sums
        rising = any(sums.get(check.source, (0.0,))[0] > check.threshold / 2 for check in checks)
        return rising or bool(self.evidence.broken)

    def _is_next(self, model: LinkModel, time: float) -> bool:
        period = model.period
        return not (period and self.times) or time // period != self.times[0] // period

    def regressors(
        self, states: Mapping[str, "LinkState"], time: float, now: float
    ) -> list[float] | None:
        """For a reading at `time`, from what is known by `now`. None if that is not enough."""
        model = self.found.model
        if not model or len(self.times) < model.reach or not self._is_next(model, time):
            return None
        if not 0 < time - self.times[0] <= model.patience:
            return None
        times, terms = [time, *self.times], []
        for term in model.terms:
            source = states.get(term.source)
            if not source or not source.tail:
                return None
            value = _held(source.tail, model, term.source, times, term.lag, now)
            before = 0.0
            if term.shape == "change":
                before = _held(source.tail, model, term.source, times, term.lag + 1, now)
            if math.isnan(value + before):
                return None
            terms.append(term.of(value, before))
        known = [min(max(x, low), high) for x, (low, high) in zip(terms, model.ranges, strict=True)]
        # Beyond the values seen, a forecast still gains from the nearest, but proves nothing.
        if known != terms and time == now:
            return None
        return [1.0, *model.baseline.regressors(self.values, times[1], time), *known]

    def next_given(self, states: Mapping[str, "LinkState"]) -> float | None:
        """What its sources add to the forecast of the next number, in its own units."""
        model = self.found.model
        if not (model and model.ahead and self.times) or self.evidence.broken:
            return None
        regressors = self.regressors(states, self.times[0] + model.baseline.step, self.times[0])
        return _dot(model.ahead, regressors) if regressors else None

    def weigh(self, regressors: list[float], number: float, time: float) -> Evidence:
        """The evidence after this reading: a CUSUM for each watched source."""
        model, old = self.found.model, self.evidence
        assert model
        noise, factor = old.noise, 1.0
        if model.scale:
            outcome, factor = number - self.values[0], noise_factor(noise)
            latest = relative_noise(
                outcome - _dot(model.alone, regressors), model.alone_scale, model.least_scale
            )
            noise += NOISE_RATE * (latest - noise)
        else:
            outcome = float(number == model.baseline.symbols[0])
        sums, broken, announced = {}, None, old.announced
        raw = [_dot(w, regressors) for w in (model.weights, *(c.weights for c in model.checks))]
        pairs = list(zip(raw, old.biases or [0.0] * len(raw), strict=True))
        biases = [b + BIAS_RATE * (bias_step(outcome - x, model.scale) - b) for x, b in pairs]
        linked, *others = (predicted + bias for predicted, bias in pairs)
        expected, (low, high) = self.values[0] + linked, model.limits
        for check, unlinked in zip(model.checks, others, strict=True):
            total, since = old.sums.get(check.source, (0.0, time))
            # A link need not hold past the values seen: there a sensor may be at its limit.
            if expected <= high if linked > unlinked else expected >= low:
                total += float(
                    evidence_of_break(outcome, linked, unlinked, factor, model.scale, check)
                )
            if total > 0:
                sums[check.source] = min(total, check.threshold), since
            if total >= check.threshold and (old.broken or broken) in (None, check.source):
                broken = check.source
                if not old.broken or time - announced >= _REPEAT_READINGS * model.baseline.step:
                    announced = time
        broken = old.broken if old.broken in sums else broken
        return Evidence(noise, sums, broken, announced, biases)

    def explain(
        self, target: str, source: "LinkState", regressors: list[float], time: float
    ) -> str:
        """Why the broken link counts as broken, after the reading at `time`."""
        name = self.evidence.broken
        assert name
        lag = next(link.lag for link in self.found.links if link.source == name)
        span = time - self.evidence.sums[name][1]
        last, held = source.last, time - (time if source.changed_at is None else source.changed_at)
        if held > 2 * lag and (missing := self._missing_response(name, time - held, regressors)):
            state = phrases.quoted(last) if isinstance(last, str) else f"at {as_symbol(last)}"
            return f"{name} has been {state} for {phrases.duration(held)}, and {target} {missing}."
        return (
            f"For the last {phrases.duration(span)}, {target} has not followed {name}, "
            f"as it usually does after about {phrases.duration(lag)}."
        )

    def _missing_response(self, source: str, since: float, regressors: list[float]) -> str | None:
        model = self.found.model
        assert model
        before = [
            value for time, value in zip(self.times, self.values, strict=True) if time <= since
        ]
        if not model.scale or not before or not model.known_symbols[source]:
            return None
        check = next(check for check in model.checks if check.source == source)
        expected = _dot(model.weights, regressors)
        push = expected - _dot(check.weights, regressors)
        if push * expected > 0 >= push * (self.values[0] - before[0]):
            return "has not risen" if push > 0 else "has not fallen"
        return None

    def to_bytes(self) -> bytes:
        return msgspec.msgpack.encode(self, enc_hook=array.tolist)

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        """Raises ValueError if it is damaged."""
        return msgspec.msgpack.decode(stored, type=cls, dec_hook=_as_array)


def _as_array(_: type, numbers: Any) -> Any:
    return array("d", numbers)


def _dot(weights: list[float], regressors: list[float]) -> float:
    return float(sum(map(mul, weights, regressors)))


def _held(
    tail: SeriesRecorder, model: LinkModel, source: str, times: list[float], lag: int, now: float
) -> float:
    """As `TimedSeries.held`, at one of the target's lags."""
    if lag:
        time = min(now, sampling_time(times[lag], times[lag - 1], model.period))
    else:
        time = min(now, latest_time(times[1], times[0]))
    at = bisect_right(tail.times, time) - 1
    thinned = time < tail.whole_from and model.baseline.step < MINUTE / 2
    if at < 0 or thinned or time - tail.times[at] > model.patiences[source]:
        return math.nan
    value, symbols = tail.values[at], model.known_symbols[source]
    return value if (value in symbols if symbols else value < FIRST_WORD) else math.nan
