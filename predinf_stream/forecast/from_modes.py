"""A prediction from the modes' one distribution, so that its parts agree."""

import functools
from itertools import pairwise

from predinf_stream.forecast.prediction import Prediction, Probabilities
from predinf_stream.machine.symbols import number_name
from predinf_stream.modes.outlook import Mixture
from predinf_stream.symbolise.bins import bin_names
from predinf_stream.symbolise.quantiser import QuantiserState

_DOUBT = 0.01  # The share left to the learner, which knows of spikes and of rare symbols.


def predict_numbers(mixture: Mixture, bins: QuantiserState, learned: Prediction) -> Prediction:
    edges, names = _cells(tuple(bins.edges or bins.exact), bool(bins.edges))
    chances = {name: p for name, p in zip(names, mixture.chances(edges), strict=True) if p}
    probabilities, new = predict_symbols(chances, learned)[:2]
    interval = mixture.quantile(0.05), mixture.quantile(0.95)
    return Prediction(probabilities, new, mixture.quantile(0.5), interval)


def predict_symbols(chances: dict[str, float], learned: Prediction) -> Prediction:
    probabilities = {name: _DOUBT * p for name, p in learned.probabilities.items()}
    new = _DOUBT * learned.new_symbol
    for name, chance in chances.items():
        if name in probabilities:
            probabilities[name] += (1 - _DOUBT) * chance
        else:
            new += (1 - _DOUBT) * chance
    return Prediction(Probabilities(probabilities), new)


@functools.lru_cache(1024)
def _cells(numbers: tuple[float, ...], binned: bool) -> tuple[list[float], list[str]]:
    """The edges between a stream's symbols, and their names, from its bins or its exact values."""
    if binned:
        return list(numbers), bin_names(list(numbers), "")
    values = sorted(numbers)
    return [(a + b) / 2 for a, b in pairwise(values)], [number_name(value) for value in values]
