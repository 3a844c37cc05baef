"""Numbers to symbols, with no range known beforehand.

Each value is its own symbol until there are too many. From then on values fall into bins, or,
for a counter, its rate does. A symbol never changes its meaning: when the bins must be drawn
anew, the quantiser hands back the past in the new symbols, to be learned again.
"""

import math
from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterable
from typing import NamedTuple

import msgspec
import numpy as np

from predinf_stream.kernel import Floats, Ints
from predinf_stream.machine.limits import BREAK
from predinf_stream.machine.snapshot import Snapshot
from predinf_stream.state.arrays import unpack
from predinf_stream.symbolise.alphabet import Alphabet
from predinf_stream.symbolise.bins import (
    bin_names,
    entropy,
    equal_edges,
    natural_edges,
    number_name,
)

MAX_EXACT = 32  # distinct values
MAX_CATEGORIES = 8
_LABELS = frozenset(range(-1, 10))  # A few of these are labels rather than amounts.
CATEGORIES, VALUES, BINS = range(3)

KEPT = 768  # Recent readings, from which bins are drawn.
EARLY_REVIEWS = (128, 384, KEPT)
REVIEW_GAP = 1024
_LEAST_FOR_A_PATTERN = KEPT * 2 // 3
STANDBY, SUSTAINED = 1 / 64, 30  # The share of a load, and the readings for which it must last.
RATE_PRECISION = 0.01
FLICKER = 0.25  # of the largest value
UNKNOWN = -1


class Past(NamedTuple):
    """Readings as places in `symbols`, with UNKNOWN where the history breaks."""

    symbols: list[str]
    places: Ints


class QuantiserState(msgspec.Struct):
    bins: int | None = None
    exact: list[float] = []
    edges: list[float] = []
    coding: int = VALUES
    counter: bool = False
    unit: str = ""
    n: int = 0  # Readings and gaps.
    review_at: int = 0
    last: float = 0.0
    rate: float = 0.0
    rises: int = 0  # Evidence for and against a counter, summed over the reviews.
    falls: float = 0.0
    misfits: int = 0  # Reviews in a row at which the bins no longer suited the readings.
    patience: int = 2
    flickers: bool = False  # A sensor's exact values have lately kept close to one level.
    values: bytes = b""  # Only in a saved state: the kept readings, NaN for a gap.
    spans: bytes = b""


def _rate(rise: Floats | float, span: Floats | float) -> Floats:
    # Single precision drops the rounding noise of a difference between two large totals.
    return np.float32(rise / span).astype(np.float64)  # type: ignore[return-value]


class Quantiser:
    __slots__ = ("_codes", "_spans", "_values", "state")

    def __init__(self, state: QuantiserState) -> None:
        values, spans = unpack(state.values, np.float64), unpack(state.spans, np.float32)
        self._values, self._spans = array("d", values.tobytes()), array("f", spans.tobytes())
        if len(values) != len(spans) or not (spans > 0).all():
            raise ValueError("the kept readings do not match their times")
        if not all(map(math.isfinite, [state.last, state.rate, *state.edges, *state.exact])):
            raise ValueError("a bin is not finite")
        self.state = msgspec.structs.replace(state, values=b"", spans=b"")
        self._codes: dict[float, int] = {}  # By exact value, or else by bin.

    def save(self) -> QuantiserState:
        values, spans = self.kept()
        return msgspec.structs.replace(
            self.state, values=values.astype("<f8").tobytes(), spans=spans.astype("<f4").tobytes()
        )

    @property
    def binned(self) -> bool:
        return bool(self.state.edges)

    @property
    def measured(self) -> bool:
        """Whether the symbols hold a meter's noise, so that no machine will explain them fully."""
        return self.binned or self.state.flickers

    @property
    def until_review(self) -> int:
        return self.state.review_at - self.state.n

    def keeps_one_pattern(self, has_modes: bool) -> bool:
        """Whether other symbols would mean a new pattern, and not just another level."""
        if self.state.coding == CATEGORIES:
            return True
        if has_modes or len(self._values) < _LEAST_FOR_A_PATTERN:
            return False
        signals = self.signals()
        signals = signals[~np.isnan(signals)]
        if len(signals) < _LEAST_FOR_A_PATTERN:
            return False
        means = signals[: len(signals) // 64 * 64].reshape(-1, 64).mean(axis=1)
        squares = np.diff(signals) ** 2
        jumpy = np.mean(squares**2) >= 5 * np.mean(squares) ** 2  # Normal noise has kurtosis 3.
        return bool(means.var() < 0.1 * signals.var() and not jumpy)

    def take(self, value: float, span: float, alphabet: Alphabet) -> tuple[float, int]:
        """The signal (the value, or a counter's rate) and its code."""
        state = self.state
        signal = self._count(value, span) if state.counter else value
        key = bisect_right(state.edges, signal) if state.edges else signal
        code = self._codes.get(key)
        if code is None:
            code = alphabet.code(name := self._name(key))
            if name in alphabet.codes:
                self._codes[key] = code
        state.last = value
        state.n += 1
        self._values.append(value)
        self._spans.append(span)
        if len(self._values) > KEPT + 64:
            self._trim()
        return signal, code

    def look_up_codes(self, alphabet: Alphabet) -> None:
        """Else each symbol's first reading would have to, and would cut a batch short."""
        state = self.state
        names = bin_names(state.edges, state.unit) if state.edges else map(number_name, state.exact)
        keys: Iterable[float] = range(len(state.edges) + 1) if state.edges else state.exact
        self._codes = {
            key: alphabet.codes[name]
            for key, name in zip(keys, names, strict=True)
            if name in alphabet.codes
        }

    def skip(self) -> None:
        """Note a gap, or a reading that is no number."""
        if self._values and not math.isnan(self._values[-1]):
            self.state.n += 1
            self._values.append(math.nan)
            self._spans.append(1.0)

    def peek(self, values: Floats, spans: Floats) -> tuple[Floats, Ints]:
        """What `take` would give, with UNKNOWN for each reading that needs `take` itself."""
        state, signals = self.state, values
        if state.counter:
            signals = _rate(np.diff(values, prepend=self._values[-1]), spans)
        known = sorted(self._codes)
        keys = np.searchsorted(state.edges, signals, side="right") if state.edges else signals
        places = np.searchsorted(known, keys)
        codes = np.array([*map(self._codes.__getitem__, known), UNKNOWN])[places]
        codes[(np.array([*known, np.nan])[places] != keys) | np.isnan(signals)] = UNKNOWN
        if state.counter:
            codes[signals < 0] = UNKNOWN
        return signals, codes

    def take_many(self, values: Floats, spans: Floats, signals: Floats) -> None:
        """Take readings for which `peek` gave codes."""
        self.state.last = float(values[-1])
        if self.state.counter:
            self.state.rate = float(signals[-1])
        self.state.n += len(values)
        self._values.frombytes(values.tobytes())
        self._spans.frombytes(spans.astype(np.float32).tobytes())
        self._trim()

    def in_units(self, signals: Iterable[float], span: float) -> tuple[float, ...]:
        """A counter's next totals that would give these rates."""
        return tuple(self.state.last + max(signal, 0.0) * span for signal in signals)

    def signals(self) -> Floats:
        """The kept readings as signals, with NaN at gaps and resets."""
        values, spans = self.kept()
        if not self.state.counter:
            return values
        rates = _rate(np.diff(values, prepend=np.nan), spans)
        return np.where(rates < 0, np.nan, rates)

    def review(self, timed: bool, snapshot: Callable[[], Snapshot]) -> Past | None:
        """Call when `until_review` reaches 0. If the symbols change, returns the past in them."""
        state = self.state
        self._schedule()
        values = self.kept()[0]
        counter = self._is_counter(values)
        state.flickers = bool(
            timed
            and state.coding == VALUES
            and np.fmax.reduce(values) - np.fmin.reduce(values)
            < FLICKER * max(map(abs, state.exact))
        )
        if not (state.edges or self._has_too_many):
            return None
        if not state.edges and not counter:
            return self._bin_exact_values(snapshot())
        turned = counter != state.counter
        if turned:
            state.counter, state.unit = counter, "" if not counter else "/s" if timed else " more"
        signals = self.signals()
        sample = signals[~np.isnan(signals)]
        if not len(sample):
            return None
        if not (edges := self._edges(sample) if turned else self._better_edges(sample)):
            return self._merge_standby(sample, snapshot)
        self._use(edges)
        if turned:
            state.rate = float(sample[-1])
        places = np.where(np.isnan(signals), UNKNOWN, np.searchsorted(edges, signals, side="right"))
        return Past(bin_names(edges, state.unit), places)

    @property
    def _has_too_many(self) -> bool:
        return len(self.state.exact) > min(self.state.bins or MAX_EXACT, MAX_EXACT)

    def _trim(self) -> None:
        del self._values[:-KEPT], self._spans[:-KEPT]

    def _schedule(self) -> None:
        n = self.state.n
        later = (n // REVIEW_GAP + 1) * REVIEW_GAP
        self.state.review_at = next((early for early in EARLY_REVIEWS if early > n), later)

    def kept(self) -> tuple[Floats, Floats]:
        """The recent values, with NaN for a gap, and the seconds that each stands for."""
        return np.array(self._values[-KEPT:]), np.array(self._spans[-KEPT:], np.float64)

    def _name(self, key: float) -> str:
        state = self.state
        if state.edges:
            return bin_names(state.edges, state.unit)[int(key)]
        if key not in state.exact:
            state.exact.append(key)
            labels = len(state.exact) <= MAX_CATEGORIES and set(state.exact) <= _LABELS
            coding, state.coding = state.coding, CATEGORIES if labels else VALUES
            if coding != state.coding or self._has_too_many or state.n >= _LEAST_FOR_A_PATTERN:
                state.review_at = 0
        return number_name(key)

    def _count(self, value: float, span: float) -> float:
        """The counter's rate. Across a gap or a reset it is taken to be unchanged."""
        rise = value - self._values[-1]
        if rise >= 0:
            self.state.rate = float(_rate(rise, span))
        elif rise < 0 and not 0 <= value < self.state.last / 2:
            self.state.review_at = 0  # Not a reset, so perhaps not a counter.
        return self.state.rate

    def _is_counter(self, values: Floats) -> bool:
        """Whether the readings only rise, but for rare resets to near zero."""
        state = self.state
        before, after = values[:-1], values[1:]
        falls = after < before
        resets = np.count_nonzero(falls & (after >= 0) & (after < before / 2))
        state.rises += int(np.count_nonzero(after > before))
        state.falls += float(np.count_nonzero(falls) - resets * 7 / 8)
        usable = state.counter or bool((after >= before).any())
        return usable and state.rises >= 16 and state.falls <= state.rises / 200

    def _edges(self, sample: Floats) -> list[float]:
        if self.state.bins:
            return equal_edges(sample, self.state.bins)
        return natural_edges(sample, RATE_PRECISION if self.state.counter else 0.0)

    def _use(self, edges: list[float]) -> None:
        self.state.edges, self.state.exact, self._codes = edges, [], {}
        self.state.coding = BINS

    def _bin_exact_values(self, snapshot: Snapshot) -> Past:
        """Merge exact symbols into bins, which loses nothing that the learner still holds."""
        by_name = {number_name(value): value for value in self.state.exact}
        values = np.array([by_name.get(symbol, np.nan) for symbol in snapshot.symbols])
        sample = np.append(values[snapshot.recent[snapshot.recent != BREAK]], self.state.exact)
        self._use(self._edges(sample[~np.isnan(sample)]))
        return self._merged(snapshot, by_name)

    def _merge_standby(self, sample: Floats, snapshot: Callable[[], Snapshot]) -> Past | None:
        """Once an appliance has shown its full load, the flicker near zero becomes one bin."""
        state = self.state
        if state.bins or state.counter or len(sample) < 2 * SUSTAINED:
            return None
        standby = STANDBY * np.partition(np.abs(sample), -SUSTAINED)[-SUSTAINED]
        first, last = bisect_right(state.edges, -standby), bisect_right(state.edges, standby)
        edges = state.edges[:first] + state.edges[last:]
        if len(edges) < 2 or last - first < 3:
            return None
        inside = dict(zip(bin_names(state.edges, ""), [-math.inf, *state.edges], strict=True))
        state.edges, self._codes = edges, {}
        return self._merged(snapshot(), inside)

    def _merged(self, snapshot: Snapshot, inside: dict[str, float]) -> Past:
        """The learner's past in the present bins, given a value `inside` each old symbol."""
        edges, names = self.state.edges, bin_names(self.state.edges, "")
        symbols = [
            names[bisect_right(edges, inside[symbol])] if symbol in inside else symbol
            for symbol in snapshot.symbols
        ]
        places = snapshot.recent.astype(np.int64)
        return Past(symbols, np.where(places == BREAK, UNKNOWN, places))

    def _better_edges(self, sample: Floats) -> list[float] | None:
        """Bins are drawn again freely while all the past is kept, and then reluctantly."""
        state = self.state
        if state.n <= KEPT:
            edges = self._edges(sample)
            gap = abs(entropy(state.edges, sample) - entropy(edges, sample))
            return edges if gap > 0.1 else None
        middle = bisect_right(state.edges, np.partition(sample, len(sample) // 2)[len(sample) // 2])
        outlying = abs(middle - len(state.edges) / 2) >= min(2, len(state.edges) / 2)
        blind = outlying and entropy(state.edges, sample) < entropy(self._edges(sample), sample) / 3
        state.misfits = state.misfits + 1 if blind else 0
        if state.misfits < state.patience:
            return None
        state.misfits, state.patience = 0, 2 * state.patience
        return self._edges(sample)
