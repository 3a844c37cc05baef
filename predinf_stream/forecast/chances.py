"""A prediction's symbols, number and interval from one distribution, so that they agree."""

import functools
from collections.abc import Iterable
from itertools import pairwise

from predinf_stream.forecast.prediction import TAIL, Band, Prediction, Probabilities
from predinf_stream.kernel import Floats
from predinf_stream.machine.symbols import number_name
from predinf_stream.modes.outlook import Mixture
from predinf_stream.symbolise.bins import bin_names
from predinf_stream.symbolise.quantiser import QuantiserState
from predinf_stream.symbolise.readings import parsed

_DOUBT = 0.01  # The share left to the learner, which knows of spikes and of rare symbols.
_POINTS = 0.5, TAIL, 1 - TAIL


def predict_numbers(
    mixture: Mixture | Band, bins: QuantiserState, names: list[str], learned: Floats
) -> Prediction:
    """`learned` has the learner's chance for each name, and then for a new symbol."""
    edges, cells = _cells(tuple(bins.edges or bins.exact), bool(bins.edges), bins.unit)
    blend, new = _blended(mixture.chances(edges, cells), names, learned)
    expected, low, high = mixture if isinstance(mixture, Band) else map(mixture.quantile, _POINTS)
    return Prediction(blend, new, expected, (low, high))


def predict_symbols(chances: dict[str, float], names: list[str], learned: Floats) -> Prediction:
    return Prediction(*_blended(chances.items(), names, learned))


def band_of(values: list[float], probabilities: Probabilities) -> Band:
    """The median and the 5% and 95% points, where each value is its own symbol."""
    chances = [(value, probabilities.get(value, 0.0)) for value in sorted(values)]
    total, below = sum(chance for _, chance in chances), 0.0
    points: list[float] = []
    for value, chance in chances:
        below += chance
        points += [
            value for share in (TAIL, 0.5, 1 - TAIL)[len(points) :] if below >= share * total
        ]
    return Band(points[1], points[0], points[2])


def near_certain(learned: Prediction, values: list[float], otherwise: float) -> float:
    """The one of `values` that the learner all but knows to come next, if there is one."""
    name = max(learned.probabilities, key=learned.probabilities.__getitem__)
    value = parsed(name) if learned.probabilities[name] > 0.9 else None
    return value if isinstance(value, float) and value in values else otherwise


def _blended(
    chances: Iterable[tuple[str, float]], names: list[str], learned: Floats
) -> tuple[Probabilities, float]:
    *known, new = (_DOUBT * learned).tolist()
    blend = dict(zip(names, known, strict=True))
    for name, chance in chances:
        if name in blend:
            blend[name] += (1 - _DOUBT) * chance
        else:
            new += (1 - _DOUBT) * chance
    return Probabilities(blend), new


@functools.lru_cache(1024)
def _cells(numbers: tuple[float, ...], binned: bool, unit: str) -> tuple[list[float], list[str]]:
    """The edges between a stream's symbols, and their names, from its bins or its exact values."""
    if binned:
        return list(numbers), bin_names(list(numbers), unit)
    values = sorted(numbers)
    return [(a + b) / 2 for a, b in pairwise(values)], [number_name(value) for value in values]
