"""Tells the user, on standard error, what a long run is doing."""

from collections.abc import Iterator
from contextlib import contextmanager

from numba.core import event
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from .learning import Listener

_LONG = 20_000


class _CompilingNotice(event.Listener):  # type: ignore[misc]
    def __init__(self, console: Console) -> None:
        self._console = console
        self._given = False

    def on_start(self, _: object) -> None:
        if not self._given:
            self._console.print("Compiling kernels. This is done once, and may take a minute.")
        self._given = True

    def on_end(self, _: object) -> None:
        pass


@contextmanager
def progress(readings: int, console: Console) -> Iterator[Listener]:
    """A listener that moves a bar, which shows only for a long file and in a terminal."""
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    hidden = readings < _LONG or not console.is_terminal
    with (
        event.install_listener("numba:compile", _CompilingNotice(console)),
        Progress(*columns, console=console, transient=True, disable=hidden) as bar,
    ):
        task = bar.add_task("Learning", total=readings)
        yield lambda chunk: bar.advance(task, len(chunk.series.values))
