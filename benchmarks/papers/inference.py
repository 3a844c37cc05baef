"""Optimal predictive inference. Each result draws on two axes; its docstring is its section."""

import math

import numpy as np

from benchmarks.papers import Finding, near, same
from predinf_stream import information, processes

THIRDS = math.log2(3) - 2 / 3
EXAMPLES = (("Golden Mean", processes.golden_mean(), 2), ("Even", processes.even(), 3))


def draw_curve(axes, hierarchy, label):
    rates, heights = zip(*((p.coding_rate, p.predicted) for p in hierarchy.curve), strict=True)
    axes.plot(rates, heights, "o" if len(rates) == 1 else "-", label=label)
    axes.set(xlabel="coding rate I[s;h]", ylabel="predicted I[s;z]")


def draw_futures(axes, table, models):
    """Each history's and each state's p(z|·), as points in the plane of two futures."""
    first, last = np.argsort(-(table.joint / table.joint.sum(1, keepdims=True)).std(0))[:2]
    for label, marker, size, assignment in [("histories", "kx", 7, None), *models]:
        rows = (
            table.joint
            if assignment is None
            else np.eye(len(table.joint))[:, assignment] @ table.joint
        )
        rows = rows[rows.any(1)] / rows[rows.any(1)].sum(1, keepdims=True)
        axes.plot(rows[:, first], rows[:, last], marker, ms=size, mfc="none", label=label)
    axes.set(
        xlabel=f"p({''.join(table.futures[first])})", ylabel=f"p({''.join(table.futures[last])})"
    )


def causal_states(*panels):
    """As λ → 0, the bottleneck finds the causal states.

    With exact distributions, past 3 and future 2, the Golden Mean gets 2 states and the Even
    process 3, without loss. The third is the past `111`, which hides whether the run is odd or
    even.
    """
    for axes, (name, machine, states) in zip(panels, EXAMPLES, strict=True):
        table = information.tabulate(machine, 3, 2)
        cold = information.bottleneck(table, 0.001)
        draw_futures(axes, table, [("states", "o", 13, cold.assignment.argmax(1))])
        axes.set_title(name)
        yield same(f"{name}: states at λ = 0.001", states, cold.states)
        yield near(f"{name}: shielding loss I[z;h|s]", 0, cold.shielding_loss, 1e-6)
        whole = information.entropy_curve(machine).predictive_information(3, 2)
        yield near(f"{name}: I[s;z] against S(3) + S(2) − S(5)", whole, cold.predicted, 1e-6)
        if states == len(machine.states):
            yield near(f"{name}: H[s]", THIRDS, cold.complexity, 1e-6)


def finite_data(*panels):
    """The finite-data correction picks the number of states.

    200 samples of 1,000 symbols, past 3 and future 2; the figure shows the first. The paper's
    first-order correction is for one fixed partition, so a search among many lets extra states
    through. The default, Bayesian evidence, also charges for the choice and for overlapping
    futures.
    """
    for axes, (name, machine, states) in zip(panels, EXAMPLES, strict=True):
        runs = [information.hierarchy(machine.sample(1000, seed), 3, 2) for seed in range(200)]
        sizes = [model.states for model in runs[0].models[1:]]
        for field, label in (
            ("predicted", "as counted"),
            ("first_order", "first order"),
            ("corrected", "default"),
        ):
            axes.plot(sizes, [getattr(m, field) for m in runs[0].models[1:]], "o-", label=label)
        axes.set(title=name, xlabel="states", ylabel="I[s;z]", xticks=sizes)
        first_order = [max(run.models, key=lambda model: model.first_order).states for run in runs]
        for label, picks in (
            ("default", [r.best_states for r in runs]),
            ("first order", first_order),
        ):
            share = picks.count(states) / len(picks)
            yield Finding(f"{name}: picks {states}, {label}", "≥ 90%", f"{share:.0%}", share >= 0.9)


def compressibility(*panels):
    """Causal compressibility.

    As in the paper, a cycle and independent symbols are not compressible, the Golden Mean is weakly
    so, and the simple nonunifilar source (SNS) strongly. The paper tells weak from strong by eye;
    here a curve is strong if it fills 30% of the triangle above its chord. The distributions are
    exact, with past 5 and future 2 (5 for the cycle).
    """
    cases = (
        ("Period 5", processes.periodic(), 5, "none", panels[0]),
        ("Independent", processes.coin(), 2, "none", panels[0]),
        ("Golden Mean", processes.golden_mean(), 2, "weak", panels[1]),
        ("SNS", processes.sns(), 2, "strong", panels[1]),
    )
    for name, machine, future, expected, axes in cases:
        hierarchy = information.hierarchy(machine, 5, future)
        draw_curve(axes, hierarchy, name)
        end = hierarchy.curve[-1]
        yield same(
            f"{name} (curvature {hierarchy.curvature:.2f})", expected, hierarchy.compressibility
        )
        if expected == "none":
            gap = max(point.coding_rate - point.predicted for point in hierarchy.curve)
            yield near(f"{name}: distance from the diagonal", 0, gap, 1e-6)
            yield near(f"{name}: end of the curve", machine.excess_entropy, end.coding_rate, 1e-6)
        else:
            needed = f"{end.coding_rate:.3f} of {hierarchy.history_entropy:.3f}"
            yield Finding(
                f"{name}: full prediction takes", "< H[h]", needed, hierarchy.fully_compressible
            )


def simple_nonunifilar_source(left, right):
    """The best 3-state and 6-state models of the SNS.

    The SNS has infinitely many causal states, one for each number of ones since the last zero. The
    table is exact, with past 10 and future 2, and so tells 11 of them apart.
    """
    table = information.tabulate(processes.sns(), 10, 2)
    hierarchy = information.hierarchy(table)
    three, six = hierarchy.at_most(3), hierarchy.at_most(6)
    draw_curve(left, hierarchy, "all optimal models")
    for model, marker in ((six, "C1o"), (three, "C2s")):
        left.plot(model.coding_rate, model.predicted, marker, label=f"{model.states} states")
    draw_futures(
        right,
        table,
        [("6 states", "C1o", 11, six.assignment), ("3 states", "C2s", 15, three.assignment)],
    )
    yield same("States at λ = 0", 11, hierarchy.best_states)
    for model in (three, six):
        kept = f"{model.efficiency:.2%} of I[h;z], at H[s] = {model.coding_rate:.3f}"
        yield Finding(f"{model.states} states keep", "nearly all", kept, model.efficiency > 0.95)


RESULTS = (causal_states, finite_data, compressibility, simple_nonunifilar_source)
