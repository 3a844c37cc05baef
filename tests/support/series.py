"""Noise and smooth series, which dwell at no levels."""

from itertools import accumulate

import numpy as np


def without_levels(count, seed=0):
    rng, steps = np.random.default_rng(seed), np.arange(count)
    day = np.sin(steps * 2 * np.pi / 288)

    def normal(spread=1.0):
        return rng.normal(0, spread, count)

    def wandering(memory):
        shocks = normal(np.sqrt(1 - memory**2)).tolist()
        return np.array(list(accumulate(shocks, lambda last, shock: memory * last + shock)))

    return {
        "normal": 20 + normal(),
        "uniform": rng.random(count),
        "lognormal": rng.lognormal(0, 2, count),
        "Cauchy": rng.standard_cauchy(count),
        "rare counts": rng.poisson(0.3, count) * 1.0,
        "counts": rng.poisson(5, count) * 1.0,
        "coin": rng.integers(0, 2, count) * 1.0,
        "two humps": rng.integers(0, 2, count) * 100 + normal(),
        "spikes": normal() + 50 * (rng.random(count) < 0.005),
        "autoregressive": wandering(0.9),
        "slowly wandering": wandering(0.999),
        "walk": np.cumsum(normal()),
        "rounded walk": np.round(np.cumsum(normal(0.1))),
        "rounded wandering": np.round(21 + 0.6 * wandering(0.99)),
        "rounded wandering near 0": np.round(2 * wandering(0.995)),
        "sine": day,
        "noisy sine": day + normal(0.1),
        "short sine": np.sin(steps * np.pi / 6) + normal(0.02),
        "rounded sine": np.round(20 + 1.6 * day + normal(0.05)),
        "rounded sine near 0": np.round(3 * day),
        "flattened sine": np.tanh(3 * day) + normal(0.02),
        "sunshine": 800 * np.maximum(day, 0),
        "sawtooth": steps % 100 * 1.0,
        "ramp": steps * 0.01,
        "random steps": np.repeat(rng.normal(0, 10, count // 200 + 1), 200)[:count] + normal(0.1),
        "constant": np.ones(count),
    }
