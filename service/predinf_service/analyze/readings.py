"""The results for each reading, as CSV that a spreadsheet can open safely."""

from typing import BinaryIO

import numpy as np
import polars as pl

from predinf_service.files import Series

from .learning import Chunk

_FORMULA = r"^\s*[-+=@＝＋－＠]|^[\t\r\n]"


class ReadingsWriter:
    """Writes one row for each reading or gap, a stream at a time."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._started = False

    def __call__(self, chunk: Chunk) -> None:
        _, part, _, steps, (expected, low, high) = chunk
        rows = pl.DataFrame(
            {
                "stream": _as_text(pl.Series([part.name]))[0],
                "time": part.times,
                "value": _values(part),
                "surprise_bits": steps.surprise_bits,
                "anomaly_score": steps.anomaly_score,
                "alarm": steps.alarm.astype(np.uint8),
                "expected": expected,
                "low": low,
                "high": high,
            }
        )
        rows.fill_nan(None).write_csv(self._file, include_header=not self._started)
        self._started = True


def _values(part: Series) -> pl.Series:
    values = part.values
    if not isinstance(values, list):
        return pl.Series(values)
    texts = pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)
    return _as_text(texts)


def _as_text(texts: pl.Series) -> pl.Series:
    """Puts an apostrophe before whatever a spreadsheet would run as a formula."""
    formula = texts.str.contains(_FORMULA) & ~texts.str.contains(r"^-[0-9.]+(e[-+]?[0-9]+)?$")
    return ("'" + texts).zip_with(formula.fill_null(False), texts)
