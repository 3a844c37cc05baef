"""The accuracy of I_pred on fresh suites, and the rate–distortion curve beside embo's."""

import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.report import Row
from predinf_stream import Stream, information, processes

# The estimators were developed on seeds below this.
FIRST_SEED = 1000
# Both curves are sampled and stop iterating early, so neither is more exact than this.
CURVE_TOLERANCE = 0.001


def run(shared: Path, quick: bool) -> Iterator[Row]:
    yield from accuracy(suites=1 if quick else 10)
    yield from young_streams(suites=1 if quick else 3)
    yield from second_suite(suites=1 if quick else 8)
    yield from independent_symbols(runs=1 if quick else 5)
    yield from beside_embo(repeats=1 if quick else 3)
    yield from latency(shared)


def learned(symbols) -> Stream:
    stream = Stream("symbol")
    stream.extend(symbols)
    stream.refit()
    return stream


def timed(work, repeats):
    """The last result, and the shortest time."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return result, min(times)


def judge(estimate: information.Information, truth: float) -> tuple[float, bool]:
    low, high = estimate.interval
    return abs(estimate.predictive_information - truth), low <= truth <= high


def accuracy(suites: int) -> Iterator[Row]:
    scheduled, searched, counted = [], [], []
    for seed in range(FIRST_SEED, FIRST_SEED + 2 * suites, 2):
        for index, machine in enumerate(processes.suite(seed).values()):
            sample, truth = machine.sample(10_000, 100 * seed + index), machine.excess_entropy
            stream = Stream("symbol")
            stream.extend(sample)
            scheduled.append(judge(stream.information(), truth))
            stream.refit()
            searched.append(judge(stream.information(), truth))
            curve = information.entropy_curve(sample)
            half = len(curve.lengths) // 2
            counted.append(abs(curve.predictive_information(half, half) - truth))
    errors, covered = np.array(searched).T
    for name, average, target in (("median", np.median, 0.015), ("mean", np.mean, 0.04)):
        yield Row(
            f"I_pred at 10,000 symbols, {name} error of {len(errors)} runs",
            f"{average(errors):.4f} bits",
            f"counted words: {average(counted):.2f}",
            f"≤ {target}",
            bool(average(errors) <= target),
        )
    share = float(np.mean(covered))
    met = 0.92 <= share <= 0.98
    yield Row("Its 95% interval covers the truth", f"{share:.1%}", "", "92 to 98%", met)
    work = "The same samples with only the scheduled refits: median and mean error, and coverage"
    error, share = np.array(scheduled).T
    yield Row(work, f"{np.median(error):.4f} and {error.mean():.4f} bits, {share.mean():.1%}")


def young_streams(suites: int) -> Iterator[Row]:
    error, covered = np.transpose(
        [
            judge(learned(machine.sample(1000, seed)).information(), machine.excess_entropy)
            for seed in range(FIRST_SEED, FIRST_SEED + 2 * suites, 2)
            for machine in processes.suite(seed).values()
        ]
    )
    work = f"I_pred at 1,000 symbols, {len(error)} runs: median and mean error, and coverage"
    yield Row(work, f"{np.median(error):.4f} and {error.mean():.4f} bits, {covered.mean():.1%}")


def second_suite(suites: int) -> Iterator[Row]:
    """At 30,000 symbols, with the scheduled refits alone. Every member's growth is finite."""
    families = defaultdict(list)
    for seed in range(FIRST_SEED, FIRST_SEED + suites):
        for index, (name, process) in enumerate(processes.second_suite(seed).items()):
            stream = Stream("symbol")
            stream.extend(process.sample(30_000, 100 * seed + index))
            found, rate = stream.information(), process.entropy_rate
            low, high = found.entropy_rate_interval
            families[name.partition("/")[0]].append(
                (
                    *judge(found, process.excess_entropy),
                    abs(found.entropy_rate - rate) <= 0.02,
                    low <= rate <= high,
                    found.growth in ("logarithmic", "power"),
                )
            )
    for name, runs in (*families.items(), ("all", np.vstack([*families.values()]))):
        error, covered, close, rate_covered, wrong = np.mean(runs, axis=0)
        yield Row(
            f"Second suite, {name}, {len(runs)} runs: I_pred covered; h within 0.02; wrong class",
            f"{covered:.0%}; {close:.0%}; {wrong:.0%}",
            f"mean error of I_pred {error:.3f}; h covered {rate_covered:.0%}",
            "≥ 90%; ≥ 90%; ≤ 2%" if name == "all" else "",
            bool(min(covered, close) >= 0.9 and wrong <= 0.02) if name == "all" else None,
        )
    for name in ("thue_morse", "period_doubling"):
        found = learned(getattr(processes, name)(30_000)).information()
        met = found.growth == "logarithmic" and found.entropy_rate <= 0.02
        measured = f"{found.growth}, h = {found.entropy_rate:.3f}"
        yield Row(f"`{name}`, 30,000 symbols", measured, "", "logarithmic, h = 0", met)


def independent_symbols(runs: int) -> Iterator[Row]:
    rng = np.random.default_rng(FIRST_SEED)
    values = [
        learned(rng.choice(size, n, p=rng.dirichlet(np.ones(size))).astype(str).tolist())
        .information()
        .predictive_information
        for n in (30, 100, 1000, 10_000)
        for size in (2, 5, 20, 200)
        for _ in range(runs)
    ]
    work = f"I_pred of independent symbols (2 to 200 kinds, 30 to 10,000 long), {len(values)} runs"
    measured = f"mean {np.mean(values):.4f}, largest {max(values):.3f}"
    yield Row(work, measured, "", "about 0", bool(np.mean(values) < 0.01))


def beside_embo(repeats: int) -> Iterator[Row]:
    from embo import InformationBottleneck

    rng = np.random.default_rng(FIRST_SEED)
    samples = {
        "Even": (processes.even(), 3, 2),
        "SNS": (processes.sns(), 7, 4),
        "RRXOR": (processes.rrxor(), 5, 4),
        "12 states": (processes.random_machine(12, 4, FIRST_SEED), 3, 2),
    }
    joints = {
        name: information.tabulate(machine.sample(10_000, FIRST_SEED), past, future).joint
        for name, (machine, past, future) in samples.items()
    } | {"random": rng.dirichlet(np.full(33 * 12, 0.3)).reshape(33, 12)}
    for name, joint in joints.items():
        table = information.Table.from_joint(joint, 10_000)
        ours, our_time = timed(lambda table=table: information.hierarchy(table).curve, 1 + repeats)

        def embo(joint=joint, **options):
            return InformationBottleneck(pxy=joint.copy(), **options).get_bottleneck()[:2]

        # Its defaults stop at λ = 0.2, so a second, untimed run covers the rest of the curve.
        theirs, their_time = timed(embo, repeats)
        rates, heights = np.hstack([theirs, embo(maxbeta=50)])
        lead = (
            np.interp(rates, [p.coding_rate for p in ours], [p.predicted for p in ours]) - heights
        )
        work = f"Rate–distortion curve, {name}, {joint.shape[0]} × {joint.shape[1]}"
        yield Row(
            f"{work}: height above embo's",
            f"{lead.min():+.4f} to {lead.max():+.4f} bits",
            "",
            f"≥ −{CURVE_TOLERANCE}",
            bool(lead.min() >= -CURVE_TOLERANCE),
        )
        yield Row(
            f"{work}: time",
            f"{our_time * 1e3:.1f} ms, {len(ours)} points",
            f"embo: {their_time * 1e3:.0f} ms, 30 points",
            "a tenth",
            our_time <= their_time / 10,
        )


def latency(shared: Path) -> Iterator[Row]:
    sequences = {
        "Even": processes.even().sample(10_000),
        "12 states": processes.random_machine(12, 4, FIRST_SEED).sample(40_000),
    } | {
        name: (shared / "data" / "symbols" / f"{name}.txt").read_text("utf-8").split()
        for name in ("finch_gr57bu40", "alice29")
    }
    for name, sequence in sequences.items():
        stream = learned(sequence)
        times = [timed(measure, 3)[1] * 1e3 for measure in (stream.information, stream.hierarchy)]
        work = f"`information()` and `hierarchy()`, {name}, {len(sequence):,} symbols"
        yield Row(work, f"{times[0]:.1f} ms and {times[1]:.0f} ms")
