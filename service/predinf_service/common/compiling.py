"""Tells the user why a first start is slow."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from numba.core import event

_SENTENCE = "compiling kernels, which is done once and may take a minute"


class _FirstCompilation(event.Listener):  # type: ignore[misc]
    def __init__(self, say: Callable[[str], None]) -> None:
        self._say, self._said = say, False

    def on_start(self, _: object) -> None:
        if not self._said:
            self._said = True
            self._say(_SENTENCE)

    def on_end(self, _: object) -> None:
        pass


@contextmanager
def compile_notice(say: Callable[[str], None]) -> Iterator[None]:
    """Call `say` with a sentence at the first kernel that is not in numba's cache."""
    with event.install_listener("numba:compile", _FirstCompilation(say)):
        yield
