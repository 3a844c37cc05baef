"""No rival model may win by memorising a sample."""

import numpy as np
import pytest

from predinf_stream.information.cycle import fit_cycle
from predinf_stream.information.runs import fit_runs
from predinf_stream.information.scored import CodedSample, ScoredModel


@pytest.mark.parametrize(("n", "kinds"), [(120, 60), (300, 200), (1000, 200), (3000, 500)])
def test_few_examples_of_many_independent_symbols_are_no_cycle_and_no_chain(n, kinds):
    rng = np.random.default_rng(n)
    for _ in range(4):
        drawn = rng.choice(kinds, n, p=rng.dirichlet(np.ones(kinds)))
        _, codes, counts = np.unique(drawn, return_inverse=True, return_counts=True)
        sample, chances = CodedSample.of(codes.astype(np.uint16), len(counts)), counts / n
        expected = np.tile(chances[sample.watched], (n, 1))
        alone = ScoredModel(-np.log2(chances[codes]), expected, sample.penalty(len(counts) - 1))
        for rival in (fit_cycle(sample, alone), fit_runs(sample, alone)):
            assert rival is None or rival.bits > alone.bits
