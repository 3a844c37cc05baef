"""A hidden Markov model of a few states, for sources whose causal states are infinitely many."""

import math

import numpy as np

from predinf_stream.information.posterior import Measured
from predinf_stream.information.scored import CodedSample, Measures, Rival, ScoredModel, ratio
from predinf_stream.kernel import Codes, Floats
from predinf_stream.machine.hidden import HiddenMarkov
from predinf_stream.machine.unifilar import entropy

_MOST_STATES, _MOST_SYMBOLS, _FEWEST_SYMBOLS = 4, 8, 1000
# Each size is first tried on this many symbols, and most end there.
_TRIAL_LENGTH = 4096
_MOST_CYCLES, _SETTLED_BITS = 12, 0.2
_FIRST_STAY, _PSEUDO_COUNT = 0.9, 0.01
_SIMULATED = 1 << 17


def fit_hidden(sample: CodedSample, rival: ScoredModel) -> Rival | None:
    """The best size by description length, or None if none comes near `rival`."""
    if sample.n < _FEWEST_SYMBOLS or sample.alphabet > _MOST_SYMBOLS:
        return None
    trial = CodedSample.of(sample.codes[-_TRIAL_LENGTH:], sample.alphabet)
    goal = float(rival.surprise[-_TRIAL_LENGTH:].sum()) + rival.penalty * trial.n / sample.n
    before, best = trial.n * float(entropy(trial.counts / max(trial.n, 1))), None
    for states in range(2, _MOST_STATES + 1):
        rows, bits = _train(_first_guess(sample, states), trial.codes)
        # Further states are not expected to gain more than twice what this one did.
        if bits - 2 * (_MOST_STATES - states) * (before - bits) > goal:
            break
        if bits <= goal:
            found = _scored(sample, _train(rows, sample.codes)[0])
            if best and found.bits > best.bits:
                break
            best = found
        before = bits
    return best


def _scored(sample: CodedSample, rows: Floats) -> Rival:
    model = _model(rows)

    def measure() -> Measures:
        """On the model's own symbols, which have no gaps to cut the past short."""
        surprise, information, _ = model.smooth(model.sample_codes(_SIMULATED))
        scale = math.sqrt(1 + _SIMULATED / sample.n)
        rate, excess = (ratio(bits, np.ones(_SIMULATED)) for bits in (surprise, information))
        return Measures(*(Measured(value, scale * error) for value, error in (rate, excess)))

    penalty = sample.penalty(rows.size - 2 * len(rows))
    surprise, expected, _ = model.filter(sample.codes, sample.watched)
    return Rival(surprise, expected, penalty, "hidden", measure)


def _first_guess(sample: CodedSample, states: int) -> Floats:
    """States that last, and lean to different symbols. A row holds transitions, then emissions."""
    stay = _FIRST_STAY * np.eye(states) + (1 - _FIRST_STAY) / states
    rank = np.argsort(np.argsort(-sample.counts, kind="stable"))
    apart = np.linspace(0, 1, states)[:, None] - rank / max(int(rank[sample.counts > 0].max()), 1)
    emission = (sample.counts + 1) * np.exp(-min(states, sample.alphabet) * np.abs(apart))
    return _normalised(np.c_[stay, emission])


def _model(rows: Floats) -> HiddenMarkov:
    return HiddenMarkov.from_matrices(rows[:, : len(rows)], rows[:, len(rows) :])


def _normalised(rows: Floats) -> Floats:
    return np.hstack([part / part.sum(1, keepdims=True) for part in np.hsplit(rows, [len(rows)])])


def _step(rows: Floats, codes: Codes) -> tuple[Floats, float]:
    """One round of expectation–maximisation, and the code length before it."""
    surprise, _, counts = _model(rows).smooth(codes)
    counts = counts.reshape(-1, len(rows), len(rows))
    return _normalised(np.c_[counts.sum(0), counts.sum(2).T] + _PSEUDO_COUNT), float(surprise.sum())


def _train(rows: Floats, codes: Codes) -> tuple[Floats, float]:
    """Two rounds show where the next many would lead, and a third steadies the jump (SQUAREM)."""
    bits = math.inf
    for _ in range(_MOST_CYCLES):
        once, _ = _step(rows, codes)
        twice, once_bits = _step(once, codes)
        first, bend = (
            np.sqrt(once) - np.sqrt(rows),
            np.sqrt(twice) - 2 * np.sqrt(once) + np.sqrt(rows),
        )
        reach = np.clip(np.linalg.norm(first) / (np.linalg.norm(bend) + 1e-300), 1, 32)
        jump = np.sqrt(rows) + 2 * reach * first + reach**2 * bend
        jumped, jump_bits = _step(_normalised(jump**2 + 1e-9), codes)
        rows, before = jumped if jump_bits < once_bits else twice, bits
        if (bits := min(jump_bits, once_bits)) > before - _SETTLED_BITS:
            break
    return rows, bits
