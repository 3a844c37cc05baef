"""The small machine on a drifting source: Blahut–Arimoto from the last model, and from nothing."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.report import Row
from predinf_stream import EpsilonMachine, information, processes
from predinf_stream.information.warm import MOST_STATES, objective
from predinf_stream.machine.limits import WINDOW

# The search was developed on seeds below this.
FIRST_SEED = 1000
STRIDE = 2000


def drifting(seed: int, stretches: int) -> list[str]:
    """A machine of 24 states whose probabilities all slide to freshly drawn ones."""
    first, next_state = processes.large_machine(24, 4, seed).tables
    last = (first > 0) * np.random.default_rng(seed).exponential(size=first.shape)
    last /= last.sum(1, keepdims=True)
    machines = (
        EpsilonMachine.from_tables(first + share * (last - first), next_state)
        for share in np.linspace(0, 1, stretches)
    )
    return [symbol for i, each in enumerate(machines) for symbol in each.sample(STRIDE, i)]


def follow(symbols: list[str]) -> Iterator[tuple[float, ...]]:
    """At each update: warm and cold iterations, four objectives, and the share of ids kept."""
    warm = first = information.small_machine(symbols[:WINDOW])
    for end in range(WINDOW + STRIDE, len(symbols), STRIDE):
        table, before = information.tabulate(symbols[end - WINDOW : end]), warm
        warm, cold = information.small_machine(table, before), information.small_machine(table)
        annealed = information.hierarchy(table).at_most(MOST_STATES).corrected
        reached = [objective(table, found.assign(table.histories)) for found in (warm, cold, first)]
        kept = np.isin([s.id for s in warm.states], [s.id for s in before.states]).mean()
        yield warm.iterations, cold.iterations, *reached, annealed, kept


def run(shared: Path, quick: bool, first_seed: int = FIRST_SEED) -> Iterator[Row]:
    seeds = range(first_seed, first_seed + (1 if quick else 5))
    updates = [update for seed in seeds for update in follow(drifting(seed, 24 if quick else 50))]
    warm, cold, reached, cold_reached, frozen, annealed, kept = np.mean(updates, axis=0)
    work = f"Iterations for each of {len(updates)} updates, warm"
    yield Row(work, f"{warm:.1f}", f"cold: {cold:.1f}", "a fifth", bool(warm <= cold / 5))
    beside = f"cold: {cold_reached:.4f}; the hierarchy: {annealed:.4f}; never updated: {frozen:.4f}"
    met = bool(reached >= 0.995 * cold_reached)
    yield Row("Corrected I[s;z], bits", f"{reached:.4f}", beside, "the same", met)
    yield Row("States that keep their id at an update", f"{kept:.1%}")
