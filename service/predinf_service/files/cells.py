"""Turns a column of text cells into numbers or symbols."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from predinf_service.common.errors import UserError
from predinf_service.decode.limits import MAX_MAGNITUDE
from predinf_service.decode.numbers import (
    DIGITS,
    GROUP_SPACES,
    WRITTEN_WITH,
    DecimalMark,
    base_unit,
    is_unit,
)
from predinf_service.decode.units import tidy_unit
from predinf_service.decode.values import GAP

from .series import Floats

CELL_GAP = rf"^(?:{GAP}|NA|#[A-Z/0]+[!?]?|\\N)$"
"""Beside the gaps that devices send: R's, a spreadsheet's errors and a database's null."""

_NUMBER_GAP = r"^[-–—?.]+$"
_QUANTITY = rf"^[$€£]? ?(?<digits>{DIGITS})(?<space>\s*)(?<unit>\S*)$"
_LEDGER_NEGATIVE = r"^(?:\(([0-9][0-9.,]*)\)|([0-9][0-9.,]*)-)$"
_MULTIPLIERS = {"Mil": 1e6, "Bil": 1e9, "Tri": 1e12}  # Grafana's
_MARKS: tuple[DecimalMark, ...] = (".", ",")
_FEW_VALUES = 8


def is_gap(cells: pl.Series, among_numbers: bool = False) -> pl.Series:
    """Which cells say that there is no value. A dash does only among numbers."""
    pattern = f"{CELL_GAP}|{_NUMBER_GAP}" if among_numbers else CELL_GAP
    return cells.str.contains(pattern).fill_null(True)


def plain_numbers(cells: pl.Series) -> Floats:
    """Counts and times, which have no unit and no grouping; NaN for anything else."""
    numbers = cells.cast(pl.Float64, strict=False)
    if numbers.null_count() > cells.null_count():
        numbers = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return _finite(numbers)


def is_number(cells: pl.Series) -> pl.Series:
    """Which cells are a number, in any style and with any unit."""
    return quantities(cells)["digits"].is_not_null()


def quantities(cells: pl.Series) -> pl.DataFrame:
    """The `digits` and the `unit` of each cell; null where it is not a number."""
    signed = cells.str.normalize("NFKC").str.replace(_LEDGER_NEGATIVE, "-$1$2")
    parts = signed.str.extract_groups(_QUANTITY).struct.unnest()
    units = [unit for unit in parts["unit"].drop_nulls().unique() if is_unit(unit)]
    # After many different numbers any word is a unit: "12 pcs". After a few it is a state: "1 up".
    varied = parts["digits"].n_unique() > _FEW_VALUES
    known = pl.col("unit").is_in(units) | ((pl.col("space") != "") & varied)
    written = pl.any_horizontal(_fits(pl.col("digits"), mark) for mark in _MARKS)
    return parts.select(pl.when(known & written).then(pl.col("digits", "unit")))


def proven_marks(columns: Iterable[pl.Series]) -> set[DecimalMark]:
    """The decimal marks that some cell cannot be read without."""
    return _proven(quantities(pl.concat(columns, rechunk=True))["digits"])


def to_numbers(
    cells: pl.Series, decimal: DecimalMark | None, usual: DecimalMark | None
) -> tuple[Floats, str]:
    """The cells as numbers, NaN where there is none, and their unit.

    `decimal` is the user's choice. `usual` is the rest of the file's habit, which decides only
    where these cells do not.
    """
    numbers = cells.cast(pl.Float64, strict=False)
    unit, has_odd = "", numbers.null_count() > cells.null_count()
    if "," in (decimal, usual) or (
        has_odd and is_number(cells.filter(numbers.is_null()).unique()).any()
    ):
        distinct = cells.drop_nulls().unique(maintain_order=True)
        parts = quantities(distinct)
        mark = decimal or _decimal_mark(cells.name, parts["digits"], usual)
        values = _read(parts["digits"], mark)
        numbers = cells.replace_strict(distinct, values, return_dtype=pl.Float64)
        if len(units := parts["unit"].drop_nulls().unique()) > 1:
            factors, unit = _to_commonest_unit(cells.replace_strict(distinct, parts["unit"]))
            numbers *= factors
        else:
            unit = "".join(units)
    return _finite(numbers), "" if unit in _MULTIPLIERS else tidy_unit(unit)


def _finite(numbers: pl.Series) -> Floats:
    array = numbers.cast(pl.Float64).to_numpy()
    return np.where(np.abs(array) < MAX_MAGNITUDE, array, np.nan)


def _fits(digits: pl.Expr, mark: DecimalMark) -> pl.Expr:
    return digits.str.contains(f"^(?:{WRITTEN_WITH[mark]})$")


def _read(digits: pl.Series, mark: DecimalMark) -> pl.Series:
    grouping = f"[{',' if mark == '.' else '.'}{GROUP_SPACES}]"
    plain = pl.first().str.replace_all(grouping, "").str.replace_many([",", "−"], [".", "-"])
    number = pl.when(_fits(pl.first(), mark)).then(plain.cast(pl.Float64, strict=False))
    return digits.to_frame().select(number).to_series()


def _proven(digits: pl.Series) -> set[DecimalMark]:
    point, comma = (_fits(pl.first(), mark) for mark in _MARKS)
    needs = digits.to_frame().select(a=(point & ~comma).sum(), b=(comma & ~point).sum()).row(0)
    # A few cells typed the other way are faults, and do not outvote the rest.
    return {mark for mark, count in zip(_MARKS, needs, strict=True) if count > max(needs) / 10}


def _decimal_mark(name: str, digits: pl.Series, usual: DecimalMark | None) -> DecimalMark:
    proven = _proven(digits)
    with_comma = digits.filter(digits.str.contains(",", literal=True))
    if len(proven) == 1:
        return proven.pop()
    if not proven and (usual or with_comma.is_empty()):
        return usual or "."
    raise UserError(
        f"in column {name!r}, the comma of {with_comma[0]!r} could be a decimal mark or could "
        "group thousands: pass --decimal , or --decimal ."
    )


def _to_commonest_unit(units: pl.Series) -> tuple[pl.Series, str]:
    """Each cell's factor, where a column moves between MiB and GiB; null for another quantity."""
    counts = units.drop_nulls().alias("unit").value_counts().sort("count", "unit", descending=True)
    bases = {
        unit: ("", _MULTIPLIERS[unit]) if unit in _MULTIPLIERS else base_unit(unit)
        for unit in counts["unit"]
    }
    if any(base for base, _ in bases.values()):
        bases.pop("", None)  # the unit was just left off
    wanted, size = next(iter(bases.values()))
    factors = {unit: own / size for unit, (base, own) in bases.items() if base == wanted}
    scaled = units.replace_strict({"": 1.0} | factors, default=None, return_dtype=pl.Float64)
    return scaled, next(iter(bases))
