"""Gives a state the id of an earlier one that meant the same."""

from collections.abc import Sequence

import numpy as np

from predinf_stream.refit.trace import Trace
from predinf_stream.refit.words import tabulate

_MOST_CHANGE = 0.35  # in the distribution of the next symbol, as total variation


def inherit_ids(new: Trace, earlier: Sequence[Trace], next_id: int) -> tuple[int, ...]:
    """Two states mean the same if they hold at mostly the same moments and predict alike."""
    ids: dict[int, int] = {}
    for old in earlier:
        together = tabulate(new.path[1:].astype(np.int64), old.path[1:].astype(np.int64))
        rows, columns = together.sum(axis=1)[:, None], together.sum(axis=0)
        overlap = 2 * together / np.maximum(rows + columns, 1)
        ours, theirs = new.graph.probabilities, old.graph.probabilities
        pairs = np.argwhere(overlap > 0.5)
        for state, other in pairs[np.argsort(-overlap[overlap > 0.5], kind="stable")].tolist():
            alike = np.abs(ours[:, state] - theirs[:, other]).sum() / 2 <= _MOST_CHANGE
            lone = len(new.graph.ids) == len(old.graph.ids) == 1
            if (alike or lone) and old.graph.ids[other] not in ids.values():
                ids.setdefault(state, old.graph.ids[other])
    unnamed = [state for state in range(len(new.graph.ids)) if state not in ids]
    ids.update(zip(unnamed, range(next_id, next_id + len(unnamed)), strict=True))
    return tuple(ids[state] for state in range(len(ids)))
