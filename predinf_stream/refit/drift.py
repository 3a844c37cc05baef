"""Finds the point from which a machine's probabilities are no longer what they were."""

import numpy as np

from predinf_stream.kernel import Codes, Floats, Ints, States, kernel
from predinf_stream.machine.inputs import members
from predinf_stream.machine.limits import BREAK
from predinf_stream.refit.trace import Trace

_SHORTEST = 192
# A stretch with less entropy than this, in nats, is a long stay in one state, and not drift.
_LEAST_VARIETY = 40.0
_MARGIN = 7.0  # nats, on top of the cost of a second set of probabilities


@kernel
def _best_split(codes: Codes, path: States, lifetime: Floats, groups: Ints) -> int:
    symbols, states = lifetime.shape
    recent = np.zeros((symbols, states))
    best, kept, length = _MARGIN, 0, _SHORTEST
    for back in range(1, len(codes)):
        t = len(codes) - back
        if codes[t] != BREAK:
            recent[codes[t], path[t]] += 1
        if back < length and t > 1:
            continue
        length += length // 2
        gain, variety_before, variety_after = 0.0, 0.0, 0.0
        for cell in range(len(groups) * states):
            group, state = groups[cell // states], cell % states
            new, old, edges = 0.0, 0.0, 0
            for symbol in group:
                if symbol < 0:
                    break
                new += recent[symbol, state]
                old += max(lifetime[symbol, state] - recent[symbol, state], 0.0)
            if min(new, old) < 1:
                continue
            for symbol in group:
                if symbol < 0:
                    break
                after = recent[symbol, state]
                before = max(lifetime[symbol, state] - after, 0.0)
                pooled = (before + after) / (old + new)
                edges += before + after >= 1
                if pooled:
                    gain -= (before + after) * np.log(pooled)
                variety_after -= after * np.log(after / new) if after else 0.0
                variety_before -= before * np.log(before / old) if before else 0.0
            gain -= (edges - 1) / 2 * np.log(1 + new * old / (new + old))
        gain -= variety_before + variety_after
        if (
            gain > best
            and back >= _SHORTEST
            and min(variety_before, variety_after) > _LEAST_VARIETY
        ):
            best, kept = gain, back
    return kept


def still_current(traced: Trace, codes: Codes) -> int:
    """How many of the last codes differ from all that the graph counted before; 0 if none do."""
    lifetime = np.maximum(traced.graph.edge_counts, traced.counts - traced.slips())
    return _best_split(codes, traced.path, lifetime, members(traced.graph.inputs, len(lifetime)))
