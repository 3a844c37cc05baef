"""Predictive information. Each result draws on two axes; its docstring is its section."""

import math
import re

import numpy as np

from benchmarks.information import learned
from benchmarks.papers import Finding, near, same
from benchmarks.papers.inference import THIRDS
from predinf_stream import Stream, information, processes
from predinf_stream.information import simulations


def slope(x, y):
    return float(np.polyfit(np.log(x), np.log(y), 1)[0])


def draw_entropy(left, right, curve, label):
    left.plot(curve.lengths, curve.entropy, ".-", label=label)
    right.plot(curve.lengths, curve.subextensive, ".-", label=label)
    for axes, name in ((left, "S(T)"), (right, "S1(T)")):
        axes.set(xlabel="word length T", ylabel=name)
        axes.locator_params("x", integer=True)


def entropy_growth(left, right):
    """Predictability is a deviation from extensivity.

    Live streams of 30,000 symbols. Each curve ends at the longest length that the data supports.
    """
    cases = (
        ("Independent", processes.coin(0.5), 1, 0),
        ("Golden Mean", processes.golden_mean(), 2 / 3, THIRDS - 2 / 3),
        ("Even", processes.even(), 2 / 3, THIRDS),
        ("Period 5", processes.periodic(), 0, math.log2(5)),
    )
    for name, machine, rate, excess in cases:
        stream = learned(machine.sample(30_000))
        curve, headline = stream.entropy_curve(), stream.information()
        exact = information.entropy_curve(machine)
        draw_entropy(left, right, curve, name)
        yield near(f"{name}: entropy rate", rate, headline.entropy_rate, 0.01)
        yield near(f"{name}: I_pred", excess, headline.predictive_information, 0.01)
        if rate and excess:
            pair = exact.predictive_information(3, 2), curve.predictive_information(3, 2)
            yield near(f"{name}: I_pred(3, 2)", *pair, 0.01)
            last = curve.lengths[-1]
            shares = exact.predictive_share[last - 1], curve.predictive_share[-1]
            yield near(f"{name}: I_pred/S at T = {last}, falling toward 0", *shares, 0.005)


def ising_chains(left, right):
    """Three Ising chains, three classes of growth.

    Two million spins each, with couplings redrawn every 1,000. A fixed coupling comes out finite,
    a redrawn one logarithmic, and long-range ones a power. The paper's standard deviation of 1/d
    at distance d nearly freezes most stretches, which leaves the class undecided.
    """
    chains = (
        ("Fixed coupling", processes.ising_fixed(), "finite"),
        ("Redrawn coupling", processes.ising_redrawn(), "logarithmic"),
        ("Long range, 0.5/d", processes.ising_long_range(), "power"),
        ("Long range, 1/d", processes.ising_long_range(strength=1), "power"),
    )
    for name, chain, growth in chains:
        curve = information.entropy_curve(chain.sample(2_000_000))
        draw_entropy(left, right, curve, name)
        yield same(name, growth, curve.growth)
        if curve.growth == "finite":
            yield near(f"{name}: S1", chain.excess_entropy, curve.subextensive[9], 0.01)
        elif curve.growth == "logarithmic":
            yield near(f"{name}: coefficient K/2", 0.5, curve.growth_coefficient, 0.1)
        elif curve.growth == "power":
            yield near(f"{name}: exponent", 0.5, curve.growth_exponent, 0.1)


def learning_curves(left, right):
    """The learning curve of a live stream.

    Medians of 12 streams of 30,000 symbols; dashes are the limit K / (2 N ln 2) for a known graph.
    Finding the graph sets a stream's efficiency. Its curve then falls as 1/N, above the limit
    because forbidden and unseen symbols keep some probability, to a small floor: the cost of
    watching for change.
    """
    cases = (("Golden Mean", processes.golden_mean()), ("8 states", processes.random_machine(8, 4)))
    for axes, (name, machine) in zip((left, right), cases, strict=True):
        streams = [learned(machine.sample(30_000, seed)) for seed in range(12)]
        curves = [stream.learning_curve() for stream in streams]
        curves = [curve for curve in curves if curve.n == curves[0].n]
        axes.loglog(curves[0].n, np.median([c.excess for c in curves], 0), ".-", label="measured")
        axes.loglog(curves[0].n, curves[0].limit, "--", label="limit")
        axes.set(title=name, xlabel="symbols seen N", ylabel="Λ(N)")
        parameters = len(machine.edges) - len(machine.states)
        effective = np.median([curve.effective_parameters for curve in curves])
        yield near(f"{name}: effective parameters", parameters, effective, 1 + parameters // 2)
        efficiency = np.median([curve.efficiency for curve in curves])
        yield Finding(f"{name}: learning efficiency", "≤ 1", f"{efficiency:.2f}", None)
        yield same(f"{name}: finished learning", len(curves), sum(c.finished for c in curves))
        kept = np.mean([stream.information().representation_efficiency for stream in streams])
        yield near(f"{name}: representation efficiency", 1, kept, 0.01)


def linear_model(left, right):
    """Learning a straight line.

    The intercept, slope and σ are fitted, so K = 3, with tenfold cross-validation. The summary sets
    χ² − 1 equal to 2 ln 2 Λ(N) = 3/N. The two are equal only when σ is known, and then both are
    2/N. With σ fitted, χ² − 1 tends to 4/N, and the code length has the further term ln(σ̂²/σ²) →
    −1/N. Their sum is 3/N.
    """
    checks = [simulations.learn_line(points, 40_000) for points in (20, 30, 50, 80, 120)]
    n, chi_squared, code_length = np.array(checks).T
    for axes, scale, label in ((left, 1, "excess"), (right, n, "excess × N")):
        axes.plot(n, chi_squared * scale, "o-", label="χ² − 1")
        axes.plot(n, code_length * scale, "s-", label="2 ln 2 Λ(N)")
        axes.plot(n, 3 / n * scale, "k--", label="3/N")
        axes.set(xlabel="training points N", ylabel=label)
    yield near(f"N × 2 ln 2 Λ(N) at N = {n[-1]:.0f}", 3, n[-1] * code_length[-1], 0.3)
    yield near(f"N × (χ² − 1) at N = {n[-1]:.0f}", 3, n[-1] * chi_squared[-1], 0.3)


def smooth_density(left, right):
    """Learning a smooth density.

    The logarithm of the density is a Brownian bridge, and the learner takes the most probable
    density under that prior. S1 is the integral of Λ, here from N = 250 on. Each point is a mean of
    30 trials.
    """
    n = 250 * 2 ** np.arange(7)
    excess, theory = np.array([simulations.learn_density(int(size), 30) for size in n]).T
    for values, style, label in ((excess, "o-", "measured"), (theory, "k--", "theory")):
        left.loglog(n, values, style, label=label)
        totals = [np.trapezoid((values * n)[:i], np.log(n[:i])) for i in range(1, len(n) + 1)]
        right.plot(np.sqrt(n), totals, style, label=label)
    left.set(xlabel="samples N", ylabel="Λ(N)")
    right.set(xlabel="√N", ylabel="S1(N) − S1(250)")
    yield near("Exponent of S1", 0.5, 1 + slope(n, excess), 0.08)
    yield near("Λ(N) over its theoretical value", 1, float(np.mean(excess / theory)), 0.15)


def english(name, text, left, right):
    """English text.

    The text is reduced to 26 letters and a space. The √N law comes from people's guesses; one book
    is too short to name a class. The learning curve's exponent is higher than the language's,
    since it also measures how slowly this learner learns.
    """
    # A file with one letter on each line loses its line ends; prose keeps them as spaces.
    lines = text.lower().splitlines()
    joined = ("" if max(map(len, lines), default=0) <= 1 else " ").join(lines)
    letters = list(re.sub("[^a-z]+", "_", joined))
    curve = information.entropy_curve(letters)
    stream = Stream("symbol")
    paid = np.cumsum(stream.extend(letters).surprise_bits)
    left.plot(curve.lengths, curve.subextensive, "o-", label="counted words")
    left.set(xlabel="word length T", ylabel="S1(T)", xticks=curve.lengths)
    n = np.geomspace(500, len(letters), 24).astype(int)
    exponent, rate, scale = fit_power(n, paid[n - 1] / n)
    right.semilogx(n, paid[n - 1] / n, ".", label="the stream's code length")
    right.semilogx(n, rate + scale * n ** (exponent - 1), "k--", label="h + A N^(α − 1)")
    right.set(xlabel="letters seen N", ylabel="bits per letter so far")
    yield same(f"Class from words of up to {len(curve.lengths)} letters", "power", curve.growth)
    yield near("Exponent α of the learning curve", 0.5, exponent, 0.1)
    headline = stream.information()
    found = f"≥ {curve.subextensive[-1]:.2f}"
    yield Finding(f"I_pred of {name}, {len(letters):,} letters", "unbounded", found, None)
    found = f"≥ {headline.predictive_information:.2f} ({headline.machine_part:.2f})"
    yield Finding("From the live stream's window (the machine's part)", "", found, None)


def fit_power(n, mean_bits):
    """The α, h and A of the closest h + A N^(α − 1) with h ≥ 0."""
    exponents = np.arange(0.02, 1, 0.01)
    fits = [np.polyfit(n ** (exponent - 1), mean_bits, 1, full=True) for exponent in exponents]
    best = int(np.argmin([fit[1][0] if fit[0][1] >= 0 else np.inf for fit in fits]))
    scale, rate = fits[best][0]
    return float(exponents[best]), rate, scale


RESULTS = (entropy_growth, ising_chains, learning_curves, linear_model, smooth_density)
