"""Reproduces the two papers' results. Run it with `python -m benchmarks.papers`."""

from typing import NamedTuple


class Finding(NamedTuple):
    what: str
    expected: str
    measured: str
    agrees: bool | None

    def markdown(self) -> str:
        verdict = {True: "yes", False: "**differs**", None: ""}[self.agrees]
        cells = (self.what, self.expected, self.measured, verdict)
        return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def near(what: str, expected: float, measured: float, within: float) -> Finding:
    agrees = abs(measured - expected) <= within
    return Finding(what, f"{expected:.3f} ± {within:g}", f"{measured + 0.0:.3f}", agrees)


def same(what: str, expected: object, measured: object) -> Finding:
    return Finding(what, str(expected), str(measured), expected == measured)
