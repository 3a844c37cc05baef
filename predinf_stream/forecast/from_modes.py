"""A prediction from the modes' one distribution, so that its parts agree."""

import functools
from collections.abc import Iterable
from itertools import pairwise

from predinf_stream.forecast.prediction import Prediction, Probabilities
from predinf_stream.kernel import Floats
from predinf_stream.machine.symbols import number_name
from predinf_stream.modes.outlook import Mixture
from predinf_stream.symbolise.bins import bin_names
from predinf_stream.symbolise.quantiser import QuantiserState

_DOUBT = 0.01  # The share left to the learner, which knows of spikes and of rare symbols.


def predict_numbers(
    mixture: Mixture, bins: QuantiserState, names: list[str], learned: Floats
) -> Prediction:
    """`learned` has the learner's chance for each name, and then for a new symbol."""
    edges, cells = _cells(tuple(bins.edges or bins.exact), bool(bins.edges))
    chances = ((cells[place], chance) for place, chance in mixture.chances(edges))
    interval = mixture.quantile(0.05), mixture.quantile(0.95)
    return Prediction(*_blended(chances, names, learned), mixture.quantile(0.5), interval)


def predict_symbols(chances: dict[str, float], names: list[str], learned: Floats) -> Prediction:
    return Prediction(*_blended(chances.items(), names, learned))


def _blended(
    chances: Iterable[tuple[str, float]], names: list[str], learned: Floats
) -> tuple[Probabilities, float]:
    *known, new = learned.tolist()
    blend, new = {name: _DOUBT * p for name, p in zip(names, known, strict=True)}, _DOUBT * new
    for name, chance in chances:
        if name in blend:
            blend[name] += (1 - _DOUBT) * chance
        else:
            new += (1 - _DOUBT) * chance
    return Probabilities(blend), new


@functools.lru_cache(1024)
def _cells(numbers: tuple[float, ...], binned: bool) -> tuple[list[float], list[str]]:
    """The edges between a stream's symbols, and their names, from its bins or its exact values."""
    if binned:
        return list(numbers), bin_names(list(numbers), "")
    values = sorted(numbers)
    return [(a + b) / 2 for a, b in pairwise(values)], [number_name(value) for value in values]
