"""What each step of the search contributes: scheduled refits with one step turned off."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.learner import FIRST_SEED, dead_time, exact, learned, with_faults
from benchmarks.report import Row
from predinf_stream import Stream, processes
from predinf_stream.machine.limits import MAX_STATES
from predinf_stream.refit import job, propose, robust, search
from predinf_stream.refit.search import Search

PROPOSE = Search.propose


def skipped(owner, name):
    return patch.object(owner, name, lambda *_: None)


def cold(self, pasts, rival, patience=3, warm=False):
    return PROPOSE(self, pasts, rival, patience)


def unclustered(joint, inputs, start):
    yield np.arange(len(joint)) if len(joint) <= MAX_STATES else start


STEPS = {
    "Nothing": contextlib.nullcontext(),
    "All clustering": patch.object(search, "partitions", unclustered),
    "Its Blahut–Arimoto rounds": patch.object(
        propose, "refine", lambda joint, inputs, start, states: start
    ),
    "Its warm start": patch.object(Search, "propose", cold),
    "Word pasts": skipped(Search, "from_words"),
    "Recursive pasts": skipped(Search, "recurse"),
    "Hidden Markov pasts": skipped(Search, "from_beliefs"),
    "Polishing": patch.object(search, "polish", lambda start, *_: (start, 0)),
    "Unrolling loops": skipped(Search, "unroll_loops"),
    "Cutting out noise": patch.object(robust, "_drop_noise", lambda search, raw: search),
}


def run(shared: Path, quick: bool) -> Iterator[Row]:
    suites = [processes.suite(FIRST_SEED + 2 * k) for k in range(1 if quick else 4)]
    runs = [(machine, seed) for seed, suite in enumerate(suites) for machine in suite.values()]
    small = [(machine, machine.sample(1000, seed)) for machine, seed in runs]
    large = [processes.large_machine(20, 10, FIRST_SEED + k) for k in range(len(runs) // 6)]
    named = [processes.rrxor(), processes.nemo(), processes.even()] * len(suites)
    groups = {
        "20 states": [(machine, machine.sample(2000, 0)) for machine in large],
        "with faults": [(m, with_faults(m, 6000, seed)) for seed, m in enumerate(named)],
        "dead time": [
            (dead_time(), dead_time().sample(70_000, FIRST_SEED + k)) for k in range(len(suites))
        ],
    }
    files = sorted((shared / "data" / "symbols").glob("*.txt"))
    real = [file.read_text("utf-8").split()[:20_000] for file in files]
    for name, turned_off in STEPS.items():
        with turned_off, counted_work() as work:
            found, excess = 0, 0.0
            for machine, symbols in small:
                stream = Stream()
                excess += stream.extend(symbols).surprise_bits.mean() - machine.score(symbols)
                found += exact(stream, machine)
            figures = [f"suite {found} of {len(small)}, {excess / len(small):.4f} bits"]
            for group, cases in groups.items():
                found = sum(exact(learned(symbols), machine) for machine, symbols in cases)
                figures.append(f"{group} {found} of {len(cases)}")
            bits = [learned(symbols).snapshot().graph.fitted_bits for symbols in real]
            figures.append(f"real machines {np.mean(bits):.3f} bits; work {sum(work) / 1e9:.1f}")
        yield Row(f"Turned off: {name}", "; ".join(figures))


@contextlib.contextmanager
def counted_work() -> Iterator[list[int]]:
    work, run_job = [], job.RefitJob.run

    def counted(self):
        work.append((fit := run_job(self)).work)
        return fit

    with patch.object(job.RefitJob, "run", counted):
        yield work
