"""Draws each result of the two papers, and tabulates expected against measured values."""

import argparse
import inspect
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.papers import complexity, inference, interactive

INTRODUCTION = """\
# The papers' results, reproduced

The library implements two lines of work, as presented in a talk and a seminar summary:

- Still, Crutchfield and Ellison, "Optimal causal inference", and Still and Crutchfield, "Structure
  or noise?", from Still's talk "Optimal predictive inference".
- Bialek, Nemenman and Tishby, "Predictability, complexity and learning" and "Complexity through
  nonextensivity", from a summary with simulations by A. K. Schenk.

`uv run --group bench python -m benchmarks.papers --out docs --english FILE` writes this page,
from any English `FILE`. [Values](information.md) are in bits. Exact matches are printed, but
not tabulated.

## What is not implemented

- I_pred and the bottleneck for continuous variables or continuous time. Numbers are put into bins,
  and only `regression_curve` takes real values.
- Learning a smooth density from your own data. It is only simulated, below.
- The optimal policy of interactive learning. `suggest` approximates it from counts.
- Global optima of the bottleneck. The curve comes from local optima, so it is a lower bound.
- The Ising chains at the paper's size, a billion spins, and the √N law for English.

The second paper's proposals for neural responses, outside learners and fits with K basis functions
are [implemented](research.md#responses-learners-and-regressions), and tested on simulations only.
"""


def table(findings) -> str:
    rows = [finding.markdown() for finding in findings]
    return "\n".join(["| What | Expected | Measured | Agrees |", "| --- " * 4 + "|", *rows])


def is_exact(finding) -> bool:
    return bool(finding.agrees) and finding.expected.partition(" ±")[0] == finding.measured


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.papers", description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="gets papers.md and papers/*.png")
    parser.add_argument("--english", type=Path, help="a file of English text, in UTF-8")
    options = parser.parse_args()
    topics = inference, interactive, complexity
    results = {result.__name__: result for topic in topics for result in topic.RESULTS}
    try:
        (options.out / "papers").mkdir(parents=True, exist_ok=True)
        if options.english:
            text = options.english.read_text("utf-8")
            if len(text) < 10_000:
                parser.error(f"{options.english} is too short: 10,000 characters are needed")
            results["english"] = partial(complexity.english, options.english.name, text)
    except (OSError, UnicodeDecodeError) as error:
        parser.error(str(error))
    page = [INTRODUCTION]
    for name, result in results.items():
        title, _, remarks = inspect.getdoc(getattr(result, "func", result)).partition("\n\n")
        figure = Figure(figsize=(9, 3.2), layout="constrained")
        findings = list(result(*figure.subplots(1, 2)))
        labels = []
        for axes in figure.axes:
            if labels != (labels := axes.get_legend_handles_labels()[1]):
                axes.legend(fontsize="small", frameon=False)
            axes.spines[["top", "right"]].set_visible(False)
        figure.savefig(options.out / "papers" / f"{name}.png", dpi=90)
        title = title.removesuffix(".")
        inexact = [finding for finding in findings if not is_exact(finding)]
        parts = f"## {title}", f"![Plots](papers/{name}.png)", remarks, inexact and table(inexact)
        page.append("\n\n".join(filter(None, parts)) + "\n")
        print(f"## {title}\n\n{table(findings)}\n", flush=True)
    (options.out / "papers.md").write_text("\n".join(page), "utf-8")


if __name__ == "__main__":
    main()
