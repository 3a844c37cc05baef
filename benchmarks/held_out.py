"""Held-out bits of `fit` on the real symbol files, beside hmmlearn at its best size."""

import logging
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.report import Row
from predinf_stream import fit

# hmmlearn takes minutes for each size on a whole file, so both get the start of each.
MOST_SYMBOLS, TRAINED_SHARE = 25_000, 0.8
SIZES, ROUNDS = (1, 2, 4, 8, 16, 32, 48), 60


def hmmlearn_bits(symbols: list[str], cut: int, sizes: tuple[int, ...]) -> tuple[float, int]:
    """The best size is picked on the held-out part itself, and the alphabet is given."""
    from hmmlearn.hmm import CategoricalHMM

    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    names, codes = np.unique(symbols, return_inverse=True)
    results = []
    for size in sizes:
        model = CategoricalHMM(
            size,
            transmat_prior=1.01,
            emissionprob_prior=1.01,
            n_features=len(names),
            n_iter=ROUNDS,
            random_state=0,
            implementation="scaling",
        ).fit(codes[:cut, None])
        model.startprob_ = np.full(size, 1 / size)
        results.append((-model.score(codes[cut:, None]) / math.log(2) / len(codes[cut:]), size))
    return min(results)


def run(shared: Path, quick: bool) -> Iterator[Row]:
    savings = []
    for path in sorted((shared / "data" / "symbols").glob("*.txt")):
        symbols = path.read_text("utf-8").split()[: 2000 if quick else MOST_SYMBOLS]
        cut = int(TRAINED_SHARE * len(symbols))
        ours = fit(symbols[:cut]).score(symbols[cut:])
        theirs, size = hmmlearn_bits(symbols, cut, SIZES[:3] if quick else SIZES)
        savings.append(1 - ours / theirs)
        beside = f"hmmlearn, {size} states: {theirs:.3f}"
        yield Row(f"Held-out bits a symbol, {path.stem}", f"{ours:.3f}", beside)
    mean = float(np.mean(savings))
    yield Row("Fewer bits than hmmlearn, on average", f"{mean:.1%}", "", "≥ 3%", mean >= 0.03)
