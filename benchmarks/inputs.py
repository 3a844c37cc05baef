"""How many steps reveal a transducer, under random and suggested inputs, beside AALpy."""

import math
import random
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from aalpy.base import SUL
from aalpy.learning_algs import run_stochastic_Lstar
from aalpy.oracles import RandomWordEqOracle

from benchmarks.report import Row
from predinf_stream import Stream, Transducer
from predinf_stream.processes.driven import Plant, corridor, random_transducer

FIRST_SEED = 1000  # of plants that played no part in choosing any constant
INPUTS = ["0", "1", "2"]
STEPS, MOST_STEPS, CHECK = 10_000, 100_000, 500


def run(shared: Path, quick: bool) -> Iterator[Row]:
    seeds = range(FIRST_SEED, FIRST_SEED + (2 if quick else 20))
    plants = [random_transducer(4 + seed % 5, 3, seed) for seed in seeds]
    for label, active in ("random", False), ("suggested", True):
        needed = [steps_needed(plant, seed, STEPS, active) for seed, plant in enumerate(plants)]
        yield summary(f"4 to 8 states, {label} inputs", needed, STEPS, 0.9)
    plants = [corridor(6, 3, seed) for seed in seeds]
    needed = [steps_needed(plant, seed, STEPS, True) for seed, plant in enumerate(plants)]
    yield summary("A corridor of 6 states, suggested inputs", needed, STEPS, 0.8)
    plants = plants[:5]
    by_chance = [steps_needed(plant, seed, MOST_STEPS, False) for seed, plant in enumerate(plants)]
    yield summary("The same, random inputs", by_chance, MOST_STEPS)
    found, steps = zip(*(by_aalpy(plant, seed) for seed, plant in enumerate(plants)), strict=True)
    measured = f"{sum(found)} of {len(found)} exact; it stops after {np.median(steps):,.0f} steps"
    yield Row("The same, AALpy's stochastic L*, which may also reset the plant", measured)


def summary(work: str, needed: list[float], limit: int, target: float | None = None) -> Row:
    found, median = sum(steps <= limit for steps in needed), np.median(needed)
    measured = f"{found} of {len(needed)} exact at {limit:,}; median {median:,.0f} steps"
    if target is None:
        return Row(work, measured)
    return Row(work, measured, "", f"{target:.0%}", found >= target * len(needed))


def steps_needed(truth: Transducer, seed: int, steps: int, active: bool) -> float:
    """From when on the graph was exact at every check, with scheduled refits only."""
    stream, plant, since = Stream(), Plant(truth, seed), math.inf
    drawn = np.random.default_rng([seed, 1]).choice(INPUTS, steps).tolist()
    for step, given in enumerate(drawn, 1):
        given = stream.suggest(INPUTS) if active else given
        stream.update(plant(given), given=given)
        if step % CHECK == 0:
            since = min(since, step) if truth.match(stream.transducer) else math.inf
    return since


class Resettable(SUL):
    def __init__(self, truth: Transducer, seed: int) -> None:
        super().__init__()
        self.plant, self.start, self.steps = Plant(truth, seed), truth.states[0], 0

    def pre(self) -> None:
        self.plant.state = self.start

    def post(self) -> None:
        pass

    def step(self, letter: str) -> str:
        self.steps += 1
        return self.plant(letter)


def by_aalpy(truth: Transducer, seed: int) -> tuple[bool, int]:
    """With its default settings, but for a cap on the rounds."""
    random.seed(seed)
    system = Resettable(truth, seed)
    oracle = RandomWordEqOracle(INPUTS, system)
    model = run_stochastic_Lstar(
        INPUTS, system, oracle, max_rounds=50, automaton_type="smm", print_level=0
    )
    edges = [
        (state.state_id, given, symbol, probability, target.state_id)
        for state in model.states
        for given, answers in state.transitions.items()
        for target, symbol, probability in answers
    ]
    return truth.match(Transducer(edges)) is not None, system.steps
