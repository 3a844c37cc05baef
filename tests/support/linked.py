"""Streams whose links are known."""

import itertools

import numpy as np

START = 1_788_220_800.0


def clock(n, step=300.0):
    return START + step * np.arange(n)


def smoothed(pushes, keep):
    values = np.array(pushes, float)
    for at in range(1, len(values)):
        values[at] += keep * values[at - 1]
    return values


def switching(rng, n):
    """0 and 1 in turn, each for 10 to 50 readings."""
    return np.repeat(np.arange(n) % 2, rng.integers(10, 50, n))[:n]


def breaking(kind, n, breaks_at, seed, lag=3):
    """A source and its target, which from `breaks_at` follows an unseen twin of the source.

    So each stream alone looks as before. A "dead" heater has no twin, and the room cools.
    """
    rng, broken = np.random.default_rng([n, seed]), np.arange(n) >= breaks_at
    if kind in ("heater", "dead"):
        heater, twin = switching(rng, n), switching(rng, n) * (kind == "heater")
        heat = 0.15 * np.roll(np.where(broken, twin, heater), lag)
        room = np.round(18 + smoothed(heat + rng.normal(0, 0.05, n), 0.97), 2)
        return {"heater": np.where(heater, "on", "off").tolist(), "room": room}
    if kind == "symbols":
        source, twin = rng.integers(0, 2, (2, n))
        copied = np.roll(np.where(broken, twin, source), lag) ^ (rng.random(n) < 0.15)
        return {"source": source, "target": np.where(copied, "up", "down").tolist()}
    source, twin = (0.8 * smoothed(rng.normal(size=n), 0.6) for _ in range(2))
    push = {"weak": 0.6, "numbers": 1.0}[kind] * np.roll(np.where(broken, twin, source), lag)
    return {"source": source, "target": smoothed(push + rng.normal(size=n), 0.6)}


def network(count, links, n, seed):
    """Sensors read every 5 minutes. All follow the day, which is no link. Every fourth is a switch.

    Returns ({name: values}, times, {(source, target): lag in readings}). A link is linear, a
    threshold, or even in its source (so that it leaves no correlation).
    """
    rng = np.random.default_rng([count, links, seed])
    pairs = [*itertools.combinations(range(count), 2)]
    lags = {pairs[k]: int(rng.integers(1, 13)) for k in rng.permutation(len(pairs))[:links]}
    day, x = 2 * np.pi * np.arange(n) / 288, np.zeros((count, n))
    for target in range(count):
        push, keep = rng.normal(size=n), rng.uniform(0.3, 0.9)
        for (source, to), lag in lags.items():
            if to == target:
                z = (x[source] - x[source].mean()) / x[source].std()
                effect = (z, z > 0.5, np.abs(z))[0 if source % 4 == 3 else rng.integers(3)] * 1.0
                push[lag:] += (
                    rng.choice((-0.6, 0.6)) * ((effect - effect.mean()) / effect.std())[:-lag]
                )
        push = smoothed(push, keep)
        x[target] = push / push.std() + rng.uniform(0.5, 1.5) * np.sin(
            day + rng.uniform(0, 2 * np.pi)
        )
        if target % 4 == 3:
            x[target] = x[target] > 0
    names = [f"s{k}" for k in rng.permutation(count)]
    values = {names[k]: x[k] for k in np.argsort(names)}
    return values, clock(n), {(names[a], names[b]): lag for (a, b), lag in lags.items()}
