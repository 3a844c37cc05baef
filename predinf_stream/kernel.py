"""How kernels are compiled, and the array types that they exchange."""

import functools
import inspect
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

import numba
import numba.extending
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Codes = NDArray[np.uint16]
States = NDArray[np.uint8]
Records = NDArray[Any]  # a structured array
Record = Any  # one element of it, read and written by field name

# A cast inside kernels, where `int` would leave a narrow or unsigned type as it is.
signed = cast(Callable[[Any], int], np.int64)

Function = TypeVar("Function", bound=Callable[..., object])

# No fastmath: reordered arithmetic could tip a close decision, and results must repeat exactly.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}

_SCALARS = {bool: numba.boolean, int: numba.int64, float: numba.float64}

_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(rf"^from ({_PACKAGE.name}[\w.]*) import (\([^)]*|.*)", re.MULTILINE)


@functools.cache
def _sources(module: str) -> frozenset[int]:
    """A checksum of the module's source, and of each module of ours that it builds on."""
    path = _PACKAGE.parent.joinpath(*module.split(".")).with_suffix(".py")
    if not path.is_file():
        return frozenset()
    source = path.read_text(encoding="utf-8")
    imported = [
        name
        for parent, names in _IMPORT.findall(source)
        for name in (parent, *(f"{parent}.{name}" for name in re.findall(r"\w+", names)))
    ]
    return frozenset([zlib.crc32(source.encode())]).union(*map(_sources, imported))


def _compile(function: Function, **options: bool) -> Function:
    """numba caches beside the source, or in the user's cache folder if the install is read-only."""
    # numba notices edits only to a kernel's own file, but compiles in what it calls from others.
    checksum = sum(_sources(function.__module__)) % 2**32
    function.__qualname__ += f"_{checksum:08x}"  # It names the cache's files.
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS, **options)(function))
    except RuntimeError:  # Neither folder is writable, so compile on every start.
        return cast(Function, numba.njit(**_OPTIONS, **options)(function))


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It is cached on disk and releases the GIL."""
    return _compile(function, nogil=True)


def step_kernel(function: Function) -> Function:
    """Compile a kernel that runs for every reading. It must not allocate or return arrays.

    It skips reference counting, and keeps the GIL, which a refit thread would be slow to give back.
    """
    return _compile(function, _nrt=False)


class Direct(Generic[Function]):
    """`call` is a step kernel without numba's choice of a version, which costs more than most do.

    Every call must pass arrays of the same types and layouts as the first.
    """

    __slots__ = ("_kernel", "call")

    def __init__(self, kernel: Function) -> None:
        self._kernel: Any = kernel
        self.call = kernel if numba.config.DISABLE_JIT else cast(Function, self._first_call)

    def _first_call(self, *arguments: object) -> object:
        parameters = inspect.signature(self._kernel.py_func).parameters.values()
        self.call = self._kernel.compile(
            tuple(
                _SCALARS.get(parameter.annotation) or numba.typeof(argument)
                for parameter, argument in zip(parameters, arguments, strict=True)
            )
        )
        return self.call(*arguments)


def subkernel(function: Function) -> Function:
    """Compile a function that only kernels call. It must not allocate or return arrays."""
    # Passing arrays to a real call would cost more than most of these functions do.
    jit = numba.extending.register_jitable(_nrt=False, forceinline=True, **_OPTIONS)
    return cast(Function, jit(function))
