"""Systems with inputs whose transducers are known. Inputs and symbols are "0", "1"..."""

import itertools

import numpy as np

from predinf_stream.kernel import Floats, Ints
from predinf_stream.machine.symbols import symbol_name
from predinf_stream.machine.transducer import Transducer, Transition

_MAX_DRAWS = 10_000


class Plant:
    """Runs a transducer from its first state: call it with an input, and get a symbol."""

    def __init__(self, transducer: Transducer, seed: int = 0) -> None:
        self.state, self._random = transducer.states[0], np.random.default_rng(seed)
        self._edges: dict[tuple[str, str | None], list[Transition]] = {}
        for edge in transducer.edges:
            self._edges.setdefault((edge.state, edge.input), []).append(edge)

    def __call__(self, given: object) -> str:
        edges, draw = self._edges.get((self.state, symbol_name(given))), self._random.random()
        if not edges:
            raise ValueError(f"state {self.state!r} has no edge for the input {given!r}")
        for edge in edges:
            if (draw := draw - edge.probability) < 0:
                break
        self.state = edge.next_state
        return edge.symbol


def random_transducer(states: int, inputs: int, seed: int = 0) -> Transducer:
    """Two symbols and random edges. Random inputs visit every state often."""
    random = np.random.default_rng([states, inputs, seed])
    for _ in range(_MAX_DRAWS):
        targets = random.integers(0, states, (states, inputs, 2))
        chances, step = _answers(states, inputs, random), np.zeros((states, states))
        np.add.at(step, (np.arange(states)[:, None, None], targets), chances / inputs)
        if np.linalg.matrix_power(step, 256).min() > 0.4 / states:
            return _from_tables(targets, chances)
    raise ValueError(f"found no transducer of {states} well visited states; try more inputs")


def corridor(states: int, inputs: int, seed: int = 0) -> Transducer:
    """In each state one input leads on, and the others back to the start."""
    random = np.random.default_rng([states, inputs, seed, 1])
    targets = np.zeros((states, inputs, 2), np.int64)
    for state in range(states - 1):
        targets[state, random.integers(inputs)] = state + 1
    return _from_tables(targets, _answers(states, inputs, random))


def _answers(states: int, inputs: int, random: np.random.Generator) -> Floats:
    """Chances of 0.2 or 0.8, such that no two states answer every input alike."""
    if not 1 <= inputs <= 16 or not 1 <= states <= 2**inputs:
        raise ValueError("there may be 1 to 16 inputs, and 1 to 2**inputs states")
    first = random.permutation(list(itertools.product((0.2, 0.8), repeat=inputs)))[:states]
    return np.stack([first, 1 - first], axis=-1)


def _from_tables(targets: Ints, chances: Floats) -> Transducer:
    return Transducer(
        (f"S{state}", given, symbol, chances.item(state, given, symbol), f"S{target}")
        for (state, given, symbol), target in np.ndenumerate(targets)
    )
