"""Draws each result of the two papers, and tabulates expected against measured values."""

import argparse
import inspect
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.papers import complexity, inference

INTRODUCTION = """\
# The papers' results, reproduced

This command writes this page and its figures, in about a minute:

```sh
uv run --group bench python -m benchmarks.papers --out docs --english FILE
```

`FILE` is any English text; without it that section is left out. Information is in bits, and every
sample is seeded. [Predictive information](information.md) explains the measures. The results are
those of:

- Still, Crutchfield and Ellison, "Optimal causal inference", and Still and Crutchfield, "Structure
  or noise?", as presented in Still's talk "Optimal predictive inference".
- Bialek, Nemenman and Tishby, "Predictability, complexity and learning" and "Complexity through
  nonextensivity", as presented in a seminar summary with simulations by A. K. Schenk.
"""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.papers", description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="gets papers.md and papers/*.png")
    parser.add_argument("--english", type=Path, help="a file of English text, in UTF-8")
    options = parser.parse_args()
    results = {result.__name__: result for result in (*inference.RESULTS, *complexity.RESULTS)}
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
        rows = [finding.markdown() for finding in result(*figure.subplots(1, 2))]
        labels = []
        for axes in figure.axes:
            if labels != (labels := axes.get_legend_handles_labels()[1]):
                axes.legend(fontsize="small", frameon=False)
            axes.spines[["top", "right"]].set_visible(False)
        figure.savefig(options.out / "papers" / f"{name}.png", dpi=90)
        title = title.removesuffix(".")
        table = "\n".join(["| What | Expected | Measured | Agrees |", "| --- " * 4 + "|", *rows])
        page.append(f"## {title}\n\n![{title}](papers/{name}.png)\n\n{table}\n\n{remarks}\n")
        print(f"## {title}\n\n{table}\n", flush=True)
    (options.out / "papers.md").write_text("\n".join(page), "utf-8")


if __name__ == "__main__":
    main()
