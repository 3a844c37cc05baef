"""Arrays as stored bytes. Kernels check no bounds, so whatever is loaded is checked here first."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


def pack(array: NDArray[Any]) -> bytes:
    return array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()


def unpack(stored: bytes, dtype: DTypeLike, *shape: int) -> NDArray[Any]:
    """A writable array of the given shape, or a flat one. Raises ValueError if it does not fit."""
    array = np.frombuffer(stored, np.dtype(dtype).newbyteorder("<")).astype(dtype)
    return array.reshape(shape) if shape else array


def require(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(f"the stored {what} is damaged")


def within(values: Any, low: float, high: float) -> bool:
    """Whether all values lie from `low` to `high`, inclusive. NaN does not."""
    values = np.asarray(values)
    return bool(values.size == 0 or (low <= values.min() and values.max() <= high))
