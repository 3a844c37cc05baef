"""river's HalfSpaceTrees and stumpy's matrix profile on the held-out quarter of the fault sets.

Each is told the series' range or its whole course, and gets each set's best threshold in hindsight.
"""

import runpy
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import stumpy
from river.anomaly import HalfSpaceTrees

from benchmarks.faults import subset
from benchmarks.report import Row

SETS = ("ucr", "nasa", "wsd", "aiops")
WINDOW = 64
QUIET = 60  # Readings below the threshold before another alarm.
SHARES = 1 - np.geomspace(3e-2, 1e-5, 12)


def half_space_trees(values):
    trees, scores = HalfSpaceTrees(seed=0), []
    for value in ((values - values.min()) / (np.ptp(values) or 1)).tolist():
        scores.append(trees.score_one({"x": value}))
        trees.learn_one({"x": value})
    return np.array(scores)


def matrix_profile(values):
    """The distance of the stretch that ends at each reading from the likest earlier one."""
    stretches = np.lib.stride_tricks.sliding_window_view(values, WINDOW)
    earlier = stumpy.stump(values, WINDOW).left_I_
    scaled = stretches - stretches.mean(axis=1, keepdims=True)
    scaled /= scaled.std(axis=1, keepdims=True) + 1e-12
    distances = np.linalg.norm(scaled - scaled[earlier], axis=1) * (earlier >= 0)
    return np.append(np.zeros(WINDOW - 1), distances)


def run(shared: Path, quick: bool) -> Iterator[Row]:
    score = runpy.run_path(str(shared / "fault_score.py"))["score"]
    with subset(shared, slice(3, 4 if quick else None, 4)) as folder:
        for peer in (half_space_trees, matrix_profile):
            known = {}
            tried = [score(detector(peer, share, known), Path(folder)) for share in SHARES]
            best = {name: max(figures[f"{name} F1"] for figures in tried) for name in SETS}
            yield Row(
                peer.__name__.replace("_", " "),
                f"mean F1 {np.mean(list(best.values())):.3f}; "
                f"UCR highest {tried[0]['ucr highest score is the fault']:.2f}",
                ", ".join(f"{name} {figure:.3f}" for name, figure in best.items()),
            )


def detector(peer, share, known):
    """Alarms where the peer's score passes this quantile of the series' own scores."""

    def detect(values, times):
        if (key := values.tobytes()) not in known:
            known[key] = peer(values)
        scores = known[key]
        above = np.flatnonzero(scores >= np.quantile(scores[len(scores) // 10 :], share))
        alarms = np.zeros(len(scores), bool)
        alarms[above[np.diff(above, prepend=-(10**9)) > QUIET]] = True
        return scores, alarms

    return detect
