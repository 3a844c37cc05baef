"""The Blahut–Arimoto iteration that solves the information bottleneck."""

import math

import numpy as np

from predinf_stream.kernel import Floats, Ints, kernel

_TINY = 1e-300
# A weight this far below the best, in nats, is lost in rounding anyway.
_NEGLIGIBLE = -40.0


@kernel
def blahut_arimoto(
    joint: Floats,
    assignment: Floats,
    temperature: float,
    rounds: int,
    tolerance: float,
    prior: float,
) -> int:
    """Maximise I[s;z] − λ I[s;h], starting from `assignment`, p(s|h), and updating it in place.

    `joint[h, z]` holds counts or probabilities of histories and futures, and `temperature` is λ.
    `prior`, in the units of `joint`, shrinks each p(z|s) toward p(z). Stops once no entry of p(s|h)
    moves by more than `tolerance`, and returns the number of rounds used.
    """
    alike = np.zeros(joint.shape[1], np.int64)
    return blahut_arimoto_given(joint, alike, assignment, temperature, rounds, tolerance, prior)


@kernel
def blahut_arimoto_given(
    joint: Floats,
    inputs: Ints,
    assignment: Floats,
    temperature: float,
    rounds: int,
    tolerance: float,
    prior: float,
) -> int:
    """The same for I[s;z|x], where the future z came under the input x = `inputs[z]`."""
    histories, futures = joint.shape
    kinds = 1
    for z in range(futures):
        kinds = max(kinds, inputs[z] + 1)
    states = assignment.shape[1]
    history_mass, future_mass, input_mass = np.zeros(histories), np.zeros(futures), np.zeros(kinds)
    for h in range(histories):
        for z in range(futures):
            history_mass[h] += joint[h, z]
            future_mass[z] += joint[h, z]
    for z in range(futures):
        input_mass[inputs[z]] += future_mass[z]
    morphs, totals = np.zeros((futures, states)), np.zeros((kinds, states))
    state_mass, fit = np.zeros(states), np.zeros(states)
    for used in range(1, rounds + 1):
        for s in range(states):
            state_mass[s] = _TINY
            for x in range(kinds):
                totals[x, s] = _TINY
            for z in range(futures):
                morphs[z, s] = prior * future_mass[z] / (input_mass[inputs[z]] + _TINY)
        for h in range(histories):
            for s in range(states):
                state_mass[s] += history_mass[h] * assignment[h, s]
            for z in range(futures):
                mass = joint[h, z]
                if mass > 0:
                    for s in range(states):
                        morphs[z, s] += mass * assignment[h, s]
        for s in range(states):
            for z in range(futures):
                totals[inputs[z], s] += morphs[z, s]
            for z in range(futures):
                morphs[z, s] = math.log(morphs[z, s] / totals[inputs[z], s] + _TINY)
            state_mass[s] = math.log(state_mass[s])

        moved = 0.0
        for h in range(histories):
            for s in range(states):
                fit[s] = state_mass[s]
            for z in range(futures):
                if joint[h, z] > 0:
                    weight = joint[h, z] / (history_mass[h] * temperature)
                    for s in range(states):
                        fit[s] += weight * morphs[z, s]
            best, norm = -np.inf, 0.0
            for s in range(states):
                best = max(best, fit[s])
            for s in range(states):
                fit[s] = math.exp(fit[s] - best) if fit[s] - best > _NEGLIGIBLE else 0.0
                norm += fit[s]
            for s in range(states):
                moved = max(moved, abs(fit[s] / norm - assignment[h, s]))
                assignment[h, s] = fit[s] / norm
        if moved <= tolerance:
            return used
    return rounds
