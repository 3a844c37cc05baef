"""Interactive learning. Each result draws on two axes; its docstring is its section."""

import numpy as np

from benchmarks.papers import Finding, same
from predinf_stream import Stream
from predinf_stream.processes.driven import Plant, corridor

STEPS, INPUTS = 10_000, ["0", "1", "2"]


def active_learning(found_axes, visit_axes):
    """Choosing the inputs speeds up learning.

    [`suggest`](inputs.md#active-learning) follows Still's "Information-theoretic approach to
    interactive learning" (2009). In this corridor of 6 states, one input in three leads on and the
    others lead back to the start.
    """
    truth, last_visits = corridor(6, 3, 1000), {}
    for label in "suggested", "random":
        stream, plant, sizes, visits = Stream(), Plant(truth), [], dict.fromkeys(truth.states, 0)
        for step, drawn in enumerate(np.random.default_rng(1).choice(INPUTS, STEPS).tolist(), 1):
            given = stream.suggest(INPUTS) if label == "suggested" else drawn
            stream.update(plant(given), given=given)
            visits[plant.state] += 1
            if step % 100 == 0:
                sizes.append(len(stream.transducer.states))
        found_axes.plot(range(100, STEPS + 1, 100), sizes, label=label)
        visit_axes.semilogy(list(visits), list(visits.values()), "o-", label=label)
        last_visits[label], exact = visits["S5"], truth.match(stream.transducer) is not None
        yield same(f"Exact graph after {STEPS:,} {label} inputs", label == "suggested", exact)
    found_axes.set(xlabel="steps", ylabel="states found")
    visit_axes.set(xlabel="true state", ylabel="visits")
    measured = "{suggested} and {random}".format(**last_visits)
    yield Finding("Visits to the last state, suggested and random", "", measured, None)


RESULTS = (active_learning,)
