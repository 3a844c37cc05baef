"""How kernels are compiled, and the array types that they exchange."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba
import numba.extending
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Codes = NDArray[np.uint16]

Function = TypeVar("Function", bound=Callable[..., object])

# No fastmath: reordered arithmetic could tip a close decision, and results must repeat exactly.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It is cached on disk and releases the GIL.

    numba caches beside the source, or in the user's cache folder if the install is read-only.
    """
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # Neither folder is writable, so compile on every start.
        return cast(Function, numba.njit(**_OPTIONS)(function))


def subkernel(function: Function) -> Function:
    """Compile a function that only kernels call, which spares compiling a Python entry point."""
    return cast(Function, numba.extending.register_jitable(**_OPTIONS)(function))
