"""What the stays' lengths and the time of day tell about the future, in bits."""

import math
from typing import Any

import numpy as np

from predinf_stream.kernel import Floats
from predinf_stream.machine.snapshot import TimedInformation
from predinf_stream.modes.endings import RECENT_STAYS
from predinf_stream.modes.forecast import Forecaster

_MOST_STEPS = 256  # to a stay of mean length


def timed_information(forecaster: Forecaster) -> TimedInformation | None:
    """For a semi-Markov process, I_pred = H[mode] + I[age; time left | mode].

    Lengths are taken to be gamma-distributed, which gives memoryless stays no information. A
    stream that follows the clock carries the time of day from its past into its future.
    """
    model, total, saving, phase = forecaster.model, 0.0, 0.0, 0.0
    for mode, share in forecaster.shares.items():
        level, lengths = model.levels[mode[0]], forecaster.lengths(mode)[-RECENT_STAYS:]
        sampled, mean = not level.reports_on_change, float(lengths.mean())
        step = max(level.pause * sampled, mean / _MOST_STEPS)
        chances = _length_chances(lengths / step)
        steps = np.arange(1, len(chances) + 1)
        usual = float(chances @ steps)
        ages = np.cumsum(chances[::-1]) / usual
        joint = _entropy(chances / usual, repeats=steps)
        lasting = _entropy(chances)
        following = _entropy([*forecaster.successors[mode].values()])
        # The future starts a step later than the past ends, which costs the entropy rate.
        ending = 2 * _entropy(ages) - joint - (lasting + following) / usual
        total += share * (ending - math.log2(share))
        memoryless = usual * _entropy([1 / usual, 1 - 1 / usual])
        saving += share * max(memoryless - lasting, 0.0) * level.pause / mean * sampled
        if (clock := forecaster.ending(mode)).period:
            phase = max(
                phase, math.log2(clock.period / max(clock.resolution, level.pause * sampled))
            )
    return TimedInformation(max(total, phase), saving) if forecaster.shares else None


def _length_chances(lengths: Floats) -> Floats:
    """Of lasting 1, 2, … steps, widened for the few lengths seen."""
    count, mean = len(lengths), max(float(lengths.mean()), 1.0)
    variance = lengths.var() * (count + 1) / (count - 3) if count > 3 else mean**2
    shape = mean**2 / min(max(variance, 0.01), mean**2)
    steps = np.arange(1, mean * (1 + 8 / math.sqrt(shape)) + 2)
    logs = (shape - 1) * np.log(steps) - steps * shape / mean
    chances: Floats = np.exp(logs - logs.max())
    return chances / float(chances.sum())


def _entropy(chances: Any, repeats: Any = 1) -> float:
    return float(-np.sum(repeats * np.log2(np.maximum(chances, 1e-300)) * chances))
