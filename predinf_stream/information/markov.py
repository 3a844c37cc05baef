"""The Markov chain whose order describes a sample in the fewest bits."""

import numpy as np

from predinf_stream.information.posterior import Measured
from predinf_stream.information.scored import CodedSample, Measures, Rival, ScoredModel, ratio
from predinf_stream.information.table import clear_of_gaps
from predinf_stream.information.words import Words

_MOST_CELLS = 1 << 18


def fit_markov(sample: CodedSample, words: Words, elsewhere: ScoredModel) -> Rival | None:
    """Just after a gap, where the past is too short, it keeps the predictions of `elsewhere`."""
    codes, size, longest = sample.codes, sample.alphabet, words.supported
    parameters = np.diff(words.distinct[:longest], prepend=1).clip(0)
    bits = sample.n * (words.surprise[:longest] - sample.optimism(1) * parameters)
    order = int((bits + sample.penalty(1) * parameters).argmin()) if longest else 0
    if order == 0 or size ** (order + 1) > _MOST_CELLS:
        return None
    at = clear_of_gaps(codes, size, order, 1)
    context = sum(
        codes[at - back].astype(np.int64) * size ** (back - 1) for back in range(1, order + 1)
    )
    counts = np.bincount(context * size + codes[at], minlength=size ** (order + 1)).reshape(
        -1, size
    )
    visits = counts.sum(1)
    chances = counts / np.maximum(visits, 1)[:, None]
    surprise, expected = elsewhere.surprise.copy(), elsewhere.expected.copy()
    surprise[at] = -np.log2(chances[context, codes[at]])
    expected[at] = chances[:, sample.watched][context]

    def measure() -> Measures:
        """I_pred = S(order) − order × h."""
        rate, each = float(words.surprise[order]), np.ones(len(at))
        shared = -np.log2(visits[context] / len(at)) - order * surprise[at]
        excess = float(words.surprise[:order].sum()) - order * rate
        return Measures(
            Measured(rate, ratio(surprise[at], each).error),
            Measured(max(excess, 0.0), ratio(shared, each).error),
        )

    return Rival(surprise, expected, sample.penalty(int(parameters[order])), "markov", measure)
