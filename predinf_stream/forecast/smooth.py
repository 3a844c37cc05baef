"""The model of a number: its daily cycle, a linear forecast, and the likest earlier stretch.

Each offers a guess at the next reading. Repeating the last value leads unless another has been
clearly better, both lately and for long.
"""

from typing import NamedTuple, Self

import numpy as np

from predinf_stream.forecast import cycle as cycles
from predinf_stream.forecast.analog import (
    ANALOG,
    HOLE,
    READINGS_PER_POINT,
    UNKNOWN,
    add_reading,
    nearest_readings,
    nearest_stretch,
    set_aside,
)
from predinf_stream.forecast.cycle import ABNORMAL, CYCLE, NORMAL, SLOTS, add_to_cycle, usual_at
from predinf_stream.forecast.linear import LINEAR, fit_linear, linear_forecast, shift_linear
from predinf_stream.forecast.prediction import TAIL
from predinf_stream.kernel import Direct, Floats, Record, Records, step_kernel, subkernel
from predinf_stream.state.records import Fields, layout, load_parts, save_parts

LAST, MEDIAN, REGRESSION, BY_CYCLE, BY_ANALOG = range(5)
GUESSES = 5
HANDICAP = 1.05  # on every guess but LAST
WORST_LOSS = 10.0  # times the last value's usual one
LOSS_MEMORY, LONG_MEMORY = 500, 10_000

CHOICE = layout(
    n="i8",
    origin="f8",  # Memories hold single precision, so they hold readings less this.
    lowest="f8",
    median="f8",
    spread="f8",  # The median distance from the median.
    off_cycle="f8",
    analog_guess="f8",
    losses=f"{GUESSES}f8",
    long_losses=f"{GUESSES}f8",
    leader="i8",
    level="f8",  # of the last reading in a mode; then, within modes, its loss and the leader's
    level_loss="f8",
    leader_loss="f8",
    error="f8",  # The recent mean absolute error: the unit of the interval's two reaches.
    log_below="f8",
    log_above="f8",
)


class SmoothModel(NamedTuple):
    choice: Records
    linear: Records
    cycle: Records
    analogs: Records

    @classmethod
    def new(cls) -> Self:
        analogs = np.zeros(len(READINGS_PER_POINT), ANALOG)
        analogs["distance"] = UNKNOWN
        return cls(np.zeros(1, CHOICE), np.zeros(1, LINEAR), np.zeros(1, CYCLE), analogs)

    def next_reading(self, clock: float, given: float) -> tuple[float, float, float]:
        """The expected value and the interval's ends. `clock` is NaN without times."""
        return _NEXT_READING.call(self.choice, self.linear, self.cycle, clock, given)

    @property
    def repeats_last(self) -> bool:
        return bool(self.choice["leader"].item() == LAST)

    @property
    def stops_at_zero(self) -> bool:
        """Whether it has come down to 0 and never gone below, as power and rainfall do."""
        return bool(self.choice["lowest"].item() == 0)

    @property
    def beats_modes(self) -> bool:
        """Whether, between switches, it has forecast better than the modes' levels."""
        choice = self.choice
        return bool(HANDICAP * choice["leader_loss"].item() < choice["level_loss"].item())

    @property
    def weekly(self) -> bool:
        return cycles.is_weekly(self.cycle[0])

    def history(self) -> Floats:
        return cycles.history(self.cycle[0]) + float(self.choice["origin"][0])

    def shift_clock(self, seconds: float) -> None:
        """The wall clock has been put forward by so much, for the past too."""
        cycle, slots = self.cycle[0], round(seconds / cycles.SLOT)
        cycle["slot"] += slots
        for name in ("means", "marks"):
            cycle[name] = np.roll(cycle[name], slots)

    def accept(self) -> None:
        """What was set aside from the usual day counts after all."""
        marks = self.cycle["marks"]
        marks[marks == ABNORMAL] = NORMAL

    def save(self) -> dict[str, Fields]:
        return save_parts(self._asdict())

    @classmethod
    def load(cls, saved: dict[str, Fields]) -> Self:
        self = cls.new()
        load_parts(saved, self._asdict())
        return self


@subkernel
def _guess(choice: Record, which: int, last: float, regression: float, usual: float) -> float:
    if which == MEDIAN:
        return float(choice.median)
    if which == REGRESSION:
        return regression
    if which == BY_CYCLE and not np.isnan(usual):
        return float(choice.origin + usual + choice.off_cycle)
    return float(choice.analog_guess) if which == BY_ANALOG else last


@subkernel
def _interval(choice: Record, expected: float) -> tuple[float, float]:
    unit = 2 * choice.error
    return expected - unit * np.exp(choice.log_below), expected + unit * np.exp(choice.log_above)


@step_kernel
def _next_reading(
    choices: Records, linears: Records, cycle: Records, clock: float, given: float
) -> tuple[float, float, float]:
    choice, linear = choices[0], linears[0]
    usual = np.nan if np.isnan(clock) else usual_at(cycle[0], clock)
    expected = _guess(choice, choice.leader, linear.last, linear_forecast(linear, given), usual)
    low, high = _interval(choice, expected)
    return expected, low, high


_NEXT_READING = Direct(_next_reading)


@subkernel
def _stretch(log_reach: float, missed: bool, either_missed: bool, rate: float) -> float:
    """Widen after a miss and narrow after a hit, which balances when TAIL are missed.

    Where one end cannot be missed, as at a floor of zero, the other takes on most of its share.
    """
    pull = 0.3 * (missed - TAIL) + 0.5 * (either_missed - 2 * TAIL)
    return min(max(log_reach + rate * pull, -4.0), 4.0)


@subkernel
def _follow_median(choice: Record, value: float) -> None:
    distance, rate = abs(value - choice.median), min(3 / min(choice.n, 2000), 0.3)
    if distance:
        grown = 1 + rate if distance > choice.spread else 1 - rate
        choice.spread = (choice.spread or distance) * grown
        choice.median += np.sign(value - choice.median) * min(rate * choice.spread, distance)


@subkernel
def _grade(choice: Record, value: float, last: float, regression: float, usual: float) -> float:
    """Compare each guess with the reading, and return the one that had been leading."""
    choice.n += 1
    expected = _guess(choice, choice.leader, last, regression, usual)
    if choice.error > 1e-100:
        low, high = _interval(choice, expected)
        missed, rate = value < low or value > high, 0.05 + 20 / (choice.n + 40)
        choice.log_below = _stretch(choice.log_below, value < low, missed, rate)
        choice.log_above = _stretch(choice.log_above, value > high, missed, rate)
    choice.error += (abs(value - expected) - choice.error) / min(choice.n, 24) + 1e-200
    # One spike must not decide the lead, as it would by costing the last value twice.
    worst = WORST_LOSS * choice.long_losses[LAST] * LONG_MEMORY / min(choice.n, LONG_MEMORY)
    worst = max(worst, 1e-100) if choice.n > 20 else np.inf
    least = np.inf
    for which in range(GUESSES):
        loss = abs(value - _guess(choice, which, last, regression, usual))
        choice.losses[which] += (min(loss, worst) - choice.losses[which]) / LOSS_MEMORY + 1e-200
        choice.long_losses[which] += (loss - choice.long_losses[which]) / LONG_MEMORY + 1e-200
        handicapped = choice.losses[which] * (HANDICAP if which != LAST else 1.0)
        proven = choice.n > 20 and HANDICAP * choice.long_losses[which] < choice.long_losses[LAST]
        if handicapped < least and (which == LAST or proven):
            least, choice.leader = handicapped, which
    return expected


class Expectation(NamedTuple):
    """A reading beside what the model held. A part with nothing to say gives NaN or UNKNOWN."""

    expected: float
    last: float
    linear_error: float
    usual_error: float
    nearest: tuple[float, float, float, float]  # for one reading, and 4, 64 and 256 of them
    usual: tuple[float, float, float]  # an hour earlier, at this time of day, and an hour later
    low: float  # around this time of day
    high: float


@subkernel
def compare(
    model: SmoothModel, value: float, clock: float, given: float, follows: bool
) -> Expectation:
    """Take a reading into the memories. `learn` must follow."""
    choice, linear, cycle, analogs = model.choice[0], model.linear[0], model.cycle[0], model.analogs
    if not choice.n:
        choice.origin = choice.median = choice.analog_guess = linear.last = value
    choice.lowest = min(choice.lowest, value) if choice.n else value
    origin, regression = choice.origin, linear_forecast(linear, given)
    timed = not np.isnan(clock) and add_to_cycle(cycle, clock, value - origin, follows)
    known = 0.0 if timed and cycle.known else np.nan
    usual = cycle.usual[1] + known
    expected = _grade(choice, value, linear.last, regression, usual)
    _follow_median(choice, value)
    if not np.isnan(usual):
        choice.off_cycle += (value - origin - usual - choice.off_cycle) / 4
    add_reading(analogs[0], value - origin, 1)
    single, short, following = nearest_readings(analogs[0])
    choice.analog_guess = value if following > HOLE / 2 else origin + following
    for scale in range(1, len(READINGS_PER_POINT)):
        if add_reading(analogs[scale], value - origin, READINGS_PER_POINT[scale]):
            analogs[scale].distance = nearest_stretch(analogs[scale])
    origin += known
    return Expectation(
        expected,
        linear.last,
        value - regression,
        linear.usual_error,
        (single, short, analogs[1].distance, analogs[2].distance),
        (origin + cycle.usual[0], origin + cycle.usual[1], origin + cycle.usual[2]),
        origin + cycle.low,
        origin + cycle.high,
    )


@subkernel
def grade_level(choice: Record, value: float, expected: float, level: float) -> None:
    """`level` is that of the reading's mode, or NaN."""
    if level == choice.level:
        choice.level_loss += (abs(value - level) - choice.level_loss) / LONG_MEMORY + 1e-200
        choice.leader_loss += (abs(value - expected) - choice.leader_loss) / LONG_MEMORY + 1e-200
    elif not np.isnan(level):
        choice.level = level


@subkernel
def learn(
    model: SmoothModel, value: float, given: float, resolution: float, follows: bool, normal: bool
) -> None:
    """A reading that is not `normal` stays out of what later ones are compared with."""
    if normal and follows:
        fit_linear(model.linear[0], value, given, resolution)
    shift_linear(model.linear[0], value, follows)
    if not normal:
        cycle = model.cycle[0]
        if cycle.readings and not cycle.strays:
            cycle.marks[cycle.slot % SLOTS] = ABNORMAL
        for scale in range(len(READINGS_PER_POINT)):
            set_aside(model.analogs[scale])
