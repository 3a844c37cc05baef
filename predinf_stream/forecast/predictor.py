"""Answers questions about the future from whichever part of a stream's model knows best."""

import math
from collections.abc import Callable

import msgspec
import numpy as np

from predinf_stream.forecast import chances
from predinf_stream.forecast.ahead import Extrapolation
from predinf_stream.forecast.cycle import SLOT, SLOTS_A_DAY
from predinf_stream.forecast.prediction import TAIL, Band, Prediction, Probabilities
from predinf_stream.forecast.smooth import SmoothModel
from predinf_stream.learn.symbols import SymbolModel
from predinf_stream.modes.forecast import Wait
from predinf_stream.modes.stage import Modes
from predinf_stream.symbolise.quantiser import CATEGORIES, Quantiser
from predinf_stream.symbolise.readings import Reading, as_term

_FORESEEN_BITS = 0.15  # A learner that paid less than this for the last reading knows its way.
_LEAST_SLOTS = 12


class StreamPredictor(msgspec.Struct, gc=False):
    symbols: SymbolModel
    modes: Modes
    smooth: SmoothModel | None
    clock: float  # The last reading's time on the wall clock, or NaN.
    period: float  # Seconds from one reading to the next.
    surprise: Callable[[], float]  # at the last reading
    input: Reading = None  # that of the readings to come

    def predict(self, horizon: int, after: float | None) -> Prediction:
        symbols, quantiser = self.symbols, self.symbols.quantiser
        # A symbol's next chance stays the learner's, by which its surprise is charged.
        next_symbol = horizon == 1 and after is None and not quantiser
        driven = self.input is not None and symbols.input_name(self.input) is not None
        if not (next_symbol or driven) and (outlook := self.modes.outlook()):  # It knows no inputs.
            if not quantiser:
                ahead = outlook.symbols(horizon, after)
                return chances.predict_symbols(ahead, symbols.names, symbols.distribution(1))
            smooth = horizon == 1 and self.smooth is not None and self.smooth.beats_modes
            smooth = smooth and outlook.stay_chance() > 1 - TAIL
            if not smooth and (mixture := outlook.numbers(horizon, after)):
                learned = symbols.distribution(1)
                return chances.predict_numbers(mixture, quantiser.state, symbols.names, learned)
        if not quantiser or self.smooth is None:
            return self._learned(horizon)
        return self._number(quantiser, self.smooth, horizon, after)

    def _learned(self, horizon: int) -> Prediction:
        *known, new = self.symbols.distribution(horizon, self.input).tolist()
        return Prediction(Probabilities(zip(self.symbols.names, known, strict=True)), new)

    def _number(
        self, quantiser: Quantiser, smooth: SmoothModel, horizon: int, after: float | None
    ) -> Prediction:
        state = quantiser.state
        if state.coding == CATEGORIES:
            learned = self._learned(horizon)
            band = chances.band_of(state.exact, learned.probabilities)
            stays = horizon == 1 and smooth.repeats_last and self.input is None
            return band.around(state.last if stays else band.expected).beside(learned)
        if horizon == 1:
            band = Band(*smooth.next_reading(self.clock + self.period, as_term(self.input)))
        else:
            seconds = horizon * self.period if after is None else after
            past, step = self._extrapolation(quantiser, smooth, seconds)
            band = past.at(max(round(seconds / step), 1))
        if state.counter and horizon > 1:
            return Band(*(max(total, state.last) for total in band)).beside(self._learned(horizon))
        if band.low < 0 and smooth.stops_at_zero:
            band = Band(*(max(point, 0.0) for point in band))
        if state.exact and (horizon == 1 or self.symbols.follows_changes):
            learned = self._learned(horizon)
            if self.surprise() < _FORESEEN_BITS:
                band = band.around(chances.near_certain(learned, state.exact, band.expected))
            return band.beside(learned)
        names, learned_chances = self.symbols.names, self.symbols.distribution(1)
        prediction = chances.predict_numbers(band, state, names, learned_chances)
        if state.counter:
            return Band(*quantiser.in_units(band, self.period)).beside(prediction)
        return prediction

    def _extrapolation(
        self, quantiser: Quantiser, smooth: SmoothModel, seconds: float
    ) -> tuple[Extrapolation, float]:
        """From the recent readings or, further ahead, from the slots; and its step in seconds."""
        signals, slots = quantiser.signals(), smooth.history()
        far = seconds >= 2 * SLOT and self.period < 6 * SLOT and len(slots) >= _LEAST_SLOTS
        series, step = (slots, SLOT) if far else (signals, self.period)
        if np.isnan(series).all():
            series = np.zeros(1)
        day = SLOTS_A_DAY * SLOT / step
        day_steps = round(day) if not math.isnan(self.clock) and abs(day - round(day)) < 0.1 else 0
        if quantiser.state.counter:
            totals = np.cumsum(np.nan_to_num(series, nan=float(np.nanmean(series)))) * step
            return Extrapolation(quantiser.state.last + totals - totals[-1], day_steps), step
        size = min(round(step / self.period), len(signals))
        blocks = (
            signals[: len(signals) // size * size].reshape(-1, size) if size else signals[:0, None]
        )
        scatter = (blocks - blocks.mean(axis=1, keepdims=True)).ravel()
        return Extrapolation(series, day_steps, scatter[~np.isnan(scatter)]), step

    def time_until(self, target: float | str) -> Wait | None:
        if outlook := self.modes.outlook():
            return outlook.time_until(target)
        quantiser = self.symbols.quantiser
        if isinstance(target, str) or not quantiser or not self.smooth or math.isnan(self.clock):
            return None
        past, step = self._extrapolation(quantiser, self.smooth, math.inf)
        expected, soonest, latest = past.crossing(quantiser.state.last, target)
        return (
            Wait(expected * step, (soonest * step, latest * step)) if expected < math.inf else None
        )
