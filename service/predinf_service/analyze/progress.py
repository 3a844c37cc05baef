"""Tells the user, on standard error, what a long run is doing."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from predinf_service.common.compiling import compile_notice

from .learning import Listener

_LONG = 20_000


@contextmanager
def progress(readings: int, console: Console) -> Iterator[Listener]:
    """A listener that moves a bar, which shows only for a long file and in a terminal."""
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    hidden = readings < _LONG or not console.is_terminal
    with (
        compile_notice(lambda sentence: console.print(f"{sentence.capitalize()}.")),
        Progress(*columns, console=console, transient=True, disable=hidden) as bar,
    ):
        task = bar.add_task("Learning", total=readings)
        yield lambda chunk: bar.advance(task, len(chunk.series.values))
