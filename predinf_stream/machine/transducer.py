"""The ε-transducer: a machine in which an input, besides the state, sets each symbol's chance."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np

from predinf_stream.machine import drawing, unifilar
from predinf_stream.machine.epsilon import EpsilonMachine, read_json
from predinf_stream.machine.symbols import symbol_name


class Transition(NamedTuple):
    state: str
    input: str
    symbol: str
    probability: float
    next_state: str


class _TransitionRecord(msgspec.Struct, rename={"state": "from", "next_state": "to"}):
    state: str
    input: str
    symbol: str
    probability: float
    next_state: str


class _TransducerRecord(msgspec.Struct):
    edges: list[_TransitionRecord]
    inputs: dict[str, float] | None = None


class Transducer:
    """A state, an input and a symbol fix the next state. All three are text.

    The measures are for inputs drawn independently with the chances `inputs`, by default equal.

    >>> delay = Transducer((old, new, old, 1, new) for old in "ab" for new in "ab")
    >>> delay.entropy_rate, delay.statistical_complexity, round(delay.excess_entropy, 3)
    (0.0, 1.0, 1.0)
    """

    def __init__(
        self,
        edges: Iterable[tuple[Any, Any, Any, float, Any]],
        inputs: Mapping[Any, float] | None = None,
    ) -> None:
        self.edges = tuple(edge for edge in map(_read_transition, edges) if edge.probability)
        self.states = tuple(dict.fromkeys(edge.state for edge in self.edges))
        self.symbols = tuple(dict.fromkeys(edge.symbol for edge in self.edges))
        self._answers: dict[tuple[str, str], dict[str, float]] = {}
        for state, given, symbol, probability, _ in self.edges:
            self._answers.setdefault((state, given), {})[symbol] = probability
        for (state, given), chances in self._answers.items():
            if abs((total := sum(chances.values())) - 1) > 1e-6:
                raise ValueError(f"input {given!r} in state {state!r} sums to {total:.7g}, not 1")
        weights = {symbol_name(given): weight for given, weight in (inputs or {}).items()}
        weights_of = {e.input: weights.get(e.input, 0 if inputs else 1) for e in self.edges}
        if not all(0 <= weight < np.inf for weight in weights_of.values()):
            raise ValueError("the chance of an input must be a number from 0 up")
        total = sum(weights_of.values()) or 1
        self.inputs = {given: weight / total for given, weight in weights_of.items()}
        self.joint = self._joint()
        """The ε-machine of inputs and symbols together."""

    def _joint(self) -> EpsilonMachine:
        tried = dict.fromkeys(self.states, 0.0)
        for state, given in self._answers:
            tried[state] += self.inputs[given]
        if not all(tried.values()):
            raise ValueError(f"state {min(tried, key=tried.__getitem__)!r} is given no input")
        return EpsilonMachine(
            (state, f"{given!r} → {symbol!r}", p * self.inputs[given] / tried[state], target)
            for state, given, symbol, p, target in self.edges
        )

    def with_inputs(self, inputs: Mapping[Any, float]) -> Self:
        """The same transducer, measured under other chances of the inputs."""
        return type(self)(self.edges, inputs)

    @property
    def stationary(self) -> dict[str, float]:
        """The long-run share of time spent in each state."""
        return self.joint.stationary

    @property
    def statistical_complexity(self) -> float:
        """Bits of past inputs and symbols that the states hold."""
        return self.joint.statistical_complexity

    @property
    def excess_entropy(self) -> float:
        """Bits that the past tells about the future symbols, given the future inputs."""
        return self.joint.excess_entropy

    @property
    def entropy_rate(self) -> float:
        """Bits per symbol that nobody can predict, even knowing the input."""
        return self._entropies[0]

    @property
    def input_information(self) -> float:
        """Bits that an input tells about the next symbol, beyond what the state does."""
        return max(0.0, self._entropies[1] - self._entropies[0])

    @cached_property
    def _entropies(self) -> tuple[float, float]:
        """That of the next symbol given the state, with and without the input."""
        with_input = without = 0.0
        for state, share in self.stationary.items():
            tried = [given for given in self.inputs if (state, given) in self._answers]
            answers = [self._answers[state, given] for given in tried]
            chances = np.array([[answer.get(s, 0.0) for s in self.symbols] for answer in answers])
            weights = np.array([self.inputs[given] for given in tried])
            weights /= weights.sum()
            with_input += share * float(weights @ unifilar.entropy(chances))
            without += share * float(unifilar.entropy(weights @ chances))
        return with_input, without

    def match(self, other: "Transducer") -> dict[str, str] | None:
        """The other's name for each recurrent state, or None if the labelled graphs differ."""
        return Transducer(self.edges).joint.match(Transducer(other.edges).joint)

    def to_dict(self) -> dict[str, Any]:
        """`edges` (from, input, symbol, probability, to), and the chances of the `inputs`."""
        edges = [_TransitionRecord(*edge) for edge in self.edges]
        result: dict[str, Any] = msgspec.to_builtins(_TransducerRecord(edges, self.inputs))
        return result

    def to_json(self) -> str:
        return msgspec.json.encode(self.to_dict()).decode()

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        record = read_json(text, _TransducerRecord, "transducer")
        return cls(map(msgspec.structs.astuple, record.edges), record.inputs)

    def to_dot(self) -> str:
        """The graph in Graphviz's language, with edges labelled "input → symbol | probability"."""
        return drawing.dot(self.states, self._arrows())

    def to_svg(self) -> str:
        """A drawing, which is also what a notebook shows."""
        return drawing.svg(self.states, self._arrows())

    _repr_svg_ = to_svg

    def _arrows(self) -> list[drawing.Arrow]:
        return [(s, f"{given} → {symbol}", p, t) for s, given, symbol, p, t in self.edges]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Transducer) and set(self.edges) == set(other.edges)

    def __hash__(self) -> int:
        return hash(frozenset(self.edges))

    def __repr__(self) -> str:
        return f"<Transducer: {len(self.states)} states, {len(self.inputs)} inputs>"


def _read_transition(edge: tuple[Any, Any, Any, float, Any]) -> Transition:
    try:
        state, given, symbol, probability, target = edge
        given, symbol, probability = symbol_name(given), symbol_name(symbol), float(probability)
    except (TypeError, ValueError):
        given = None
    if given is None or symbol is None:
        raise ValueError(
            f"an edge is (state, input, symbol, probability, next_state), not {edge!r}"
        )
    return Transition(str(state), given, symbol, probability, str(target))
