"""The row that every benchmark yields."""

from typing import NamedTuple


class Row(NamedTuple):
    work: str
    measured: str
    beside: str = ""
    target: str = ""
    met: bool | None = None

    def markdown(self) -> str:
        verdict = {True: "yes", False: "**no**", None: ""}[self.met]
        return f"| {self.work} | {self.measured} | {self.beside} | {self.target} | {verdict} |"
