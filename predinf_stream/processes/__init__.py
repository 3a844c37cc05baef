"""Processes whose answers are known. Call `.sample(n, seed)` on any of them for data."""

from collections.abc import Iterable

import numpy as np

from predinf_stream.kernel import Floats, Ints
from predinf_stream.machine import unifilar
from predinf_stream.machine.epsilon import EpsilonMachine
from predinf_stream.machine.hidden import HiddenMarkov
from predinf_stream.processes.hard import Trials as Trials
from predinf_stream.processes.hard import markov as markov
from predinf_stream.processes.hard import mess3 as mess3
from predinf_stream.processes.hard import noisy_periodic as noisy_periodic
from predinf_stream.processes.hard import period_doubling as period_doubling
from predinf_stream.processes.hard import renewal as renewal
from predinf_stream.processes.hard import switching as switching
from predinf_stream.processes.hard import thue_morse as thue_morse
from predinf_stream.processes.ising import IsingChain

SUITE_SHAPES = ((4, 2), (6, 2), (8, 2), (5, 3), (8, 4), (12, 4))
"""(states, symbols) of the suite's random machines."""

_MAX_DRAWS = 200_000
# Runs of ones longer than this have a probability below 1e-10.
_SNS_STATES = 40


def coin(p: float = 0.7) -> EpsilonMachine:
    """Independent symbols: "1" with probability `p`, otherwise "0"."""
    return EpsilonMachine([("S0", "0", 1 - p, "S0"), ("S0", "1", p, "S0")])


def golden_mean(p: float = 0.5) -> EpsilonMachine:
    """Every binary sequence without "00". After a "1", another follows with probability `p`."""
    return EpsilonMachine([("S0", "0", 1 - p, "S1"), ("S0", "1", p, "S0"), ("S1", "1", 1, "S0")])


def even(p: float = 0.5) -> EpsilonMachine:
    """Ones come in blocks of even length. A pair of them starts with probability `p`."""
    return EpsilonMachine([("S0", "0", 1 - p, "S0"), ("S0", "1", p, "S1"), ("S1", "1", 1, "S0")])


def periodic(word: Iterable[object] = "00101") -> EpsilonMachine:
    """`word` over and over."""
    symbols = [str(symbol) for symbol in word]
    if not symbols:
        raise ValueError("a periodic process needs at least one symbol")
    period = next(k for k in range(1, len(symbols) + 1) if symbols[k:] + symbols[:k] == symbols)
    return EpsilonMachine((f"S{i}", symbols[i], 1, f"S{(i + 1) % period}") for i in range(period))


def nemo() -> EpsilonMachine:
    """Three states, and no past of bounded length always tells which."""
    probability = np.array([[0.5, 0.5], [1, 0], [0.5, 0.5]])
    return EpsilonMachine.from_tables(probability, np.array([[1, 0], [2, 0], [0, 0]]))


def rrxor() -> EpsilonMachine:
    """Two random bits, then their exclusive or."""
    probability = np.array([[0.5, 0.5], [0.5, 0.5], [0.5, 0.5], [1, 0], [0, 1]])
    next_state = np.array([[1, 2], [3, 4], [4, 3], [0, 0], [0, 0]])
    return EpsilonMachine.from_tables(probability, next_state)


def sns() -> EpsilonMachine:
    """The simple nonunifilar source. Its causal states count the ones since the last zero.

    There are infinitely many; those too rare ever to be visited are folded into the last.
    """
    ones = np.arange(_SNS_STATES)
    zero = ones / (2 * ones + 2)
    next_state = np.c_[np.zeros_like(ones), np.minimum(ones + 1, _SNS_STATES - 1)]
    return EpsilonMachine.from_tables(np.c_[zero, 1 - zero], next_state)


def ising_fixed(coupling: float = 1.0) -> EpsilonMachine:
    """Spins "+" and "-" with one coupling between neighbours. S1 is constant."""
    stay = (1 + float(np.tanh(coupling))) / 2
    up = [("S0", "+", stay, "S0"), ("S0", "-", 1 - stay, "S1")]
    return EpsilonMachine([*up, ("S1", "-", stay, "S1"), ("S1", "+", 1 - stay, "S0")])


def ising_redrawn(interval: int = 1000) -> IsingChain:
    """The coupling between neighbours is redrawn every `interval` spins. S1 grows as log T."""
    return IsingChain(interval, reach=1, strength=1.0)


def ising_long_range(interval: int = 1000, reach: int = 24, strength: float = 0.5) -> IsingChain:
    """Couplings at every distance up to `reach` are redrawn. S1 grows as a power of T.

    Bialek, Nemenman and Tishby use strength 1. That nearly freezes most stretches, which hides the
    power law at the word lengths that a few million spins support.
    """
    return IsingChain(interval, reach, strength)


def random_machine(states: int, symbols: int, seed: int = 0) -> EpsilonMachine:
    """Strongly connected, no state rare, and every two states clearly apart within 3 symbols."""
    if states < 1 or symbols < 2:
        raise ValueError("a random machine needs at least 1 state and 2 symbols")
    rng = np.random.default_rng([states, symbols, seed])
    for _ in range(_MAX_DRAWS // states):
        next_state = rng.integers(0, states, (states, symbols))
        probability = np.zeros((states, symbols))
        for row in probability:
            edges = 1 if rng.random() < 0.2 else int(rng.integers(2, min(symbols, 4) + 1))
            used = rng.choice(symbols, edges, replace=False)
            row[used] = 0.1 + (1 - 0.1 * edges) * rng.dirichlet(np.ones(edges))
        if (
            _connected(probability, next_state)
            and unifilar.stationary(probability, next_state).min() >= 0.25 / states
            and _distinct(probability, next_state)
        ):
            return EpsilonMachine.from_tables(probability, next_state)
    raise ValueError(f"found no machine of {states} distinct states; try large_machine")


def large_machine(states: int, symbols: int, seed: int = 0) -> EpsilonMachine:
    """Like `random_machine`, for many states: each has three edges in and three out."""
    if states < 1 or symbols < 3:
        raise ValueError("a large machine needs at least 1 state and 3 symbols")
    rng = np.random.default_rng([states, symbols, seed])
    for _ in range(_MAX_DRAWS // states):
        next_state, probability = np.zeros((states, symbols), np.int64), np.zeros((states, symbols))
        ring = np.roll(np.arange(states), -1)
        targets = np.c_[ring, rng.permutation(states), rng.permutation(states)]
        for s in range(states):
            used = rng.choice(symbols, 3, replace=False)
            next_state[s, used] = targets[s]
            probability[s, used] = 0.1 + 0.7 * rng.dirichlet(np.ones(3))
        if _distinct(probability, next_state):
            return EpsilonMachine.from_tables(probability, next_state)
    raise ValueError(f"found no machine of {states} distinct states; try more symbols")


def suite(first_seed: int = 0, each: int = 2) -> dict[str, EpsilonMachine]:
    """Six named processes, and `each` fresh random machines of each of `SUITE_SHAPES`."""
    named = {
        "coin": coin(),
        "golden_mean": golden_mean(),
        "even": even(),
        "period5": periodic(),
        "nemo": nemo(),
        "rrxor": rrxor(),
    }
    return named | {
        f"rand{states}x{symbols}_{seed}": random_machine(states, symbols, seed)
        for states, symbols in SUITE_SHAPES
        for seed in range(first_seed, first_seed + each)
    }


def second_suite(seed: int = 0) -> dict[str, EpsilonMachine | HiddenMarkov | Trials]:
    """Two members of each of six harder families, one of them or both drawn afresh."""
    rng = np.random.default_rng([2, seed])
    dead, rise, period = rng.integers((3, 8, 6), (25, 40, 40)).tolist()
    low, middle, high = rng.uniform((0.01, 0.25, 0.7), (0.1, 0.4, 0.9))
    cycle = [0, 1, *rng.integers(0, 3, period - 2)]
    return {
        "renewal/dead_time": renewal([0.0] * dead + [rng.uniform(0.02, 0.2)]),
        "renewal/rising": renewal((np.linspace(0.02, 1, rise) * rng.uniform(0.1, 0.5)).tolist()),
        "hidden/two": switching(),
        "hidden/three": switching(rng.uniform(0.005, 0.05), (low, middle, high)),
        "mess3/usual": mess3(),
        "mess3/drawn": mess3(rng.uniform(0.02, 0.2), rng.uniform(0.6, 0.9)),
        "markov/first": markov(5, 2 * seed),
        "markov/second": markov(5, 2 * seed + 1),
        "period/short": noisy_periodic("0010111"[: 4 + seed % 4], rng.uniform(0.02, 0.2)),
        "period/long": noisy_periodic(cycle, rng.uniform(0.02, 0.3)),
        "trials/nemo": Trials(nemo(), 8),
        "trials/drawn": Trials(random_machine(5, 3, seed), int(rng.integers(6, 20))),
    }


def _connected(probability: Floats, next_state: Ints) -> bool:
    reach = np.eye(len(probability))
    reach[np.nonzero(probability)[0], next_state[probability > 0]] = 1
    for _ in range(len(reach).bit_length()):
        reach = np.sign(reach @ reach)
    return bool(reach.all())


def _distinct(probability: Floats, next_state: Ints) -> bool:
    """Whether every two states' next three symbols are 0.25 apart in total variation."""
    words = np.ones((len(probability), 1))
    for _ in range(3):
        words = (probability[:, :, None] * words[next_state]).reshape(len(words), -1)
    return all(np.abs(words[s] - words[:s]).sum(1).min() >= 0.5 for s in range(1, len(words)))
