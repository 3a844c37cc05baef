"""Numbers, durations and symbols as a person would write them."""

import math
from decimal import Decimal

MINUTE, HOUR, DAY = 60.0, 3600.0, 86_400.0
_UNITS = ((2 * DAY, DAY, "days"), (2 * HOUR, HOUR, "h"), (2 * MINUTE, MINUTE, "min"))
_LONGEST_QUOTE = 40  # characters


def number(value: float, unit: str = "", scale: float = 0.0) -> str:
    """Three digits of the value, or more where they are needed to show a tenth of `scale`.

    >>> number(1234.5, "W"), number(101_325.26, scale=2.0), number(3e-27, scale=1.0)
    ('1230 W', '101,325.3', '0')
    """
    digits = 2 - math.floor(math.log10(max(abs(value), scale) or 1))
    if scale > 0:
        digits = max(digits, 1 - math.floor(math.log10(scale)))
    rounded = Decimal(repr(round(float(value), digits) + 0.0)).normalize()
    text = f"{rounded:,f}" if abs(value) >= 10_000 else f"{rounded:f}"
    return f"{text} {unit}" if unit else text


def duration(seconds: float) -> str:
    """
    >>> duration(45.2), duration(2280), duration(12_600)
    ('45 s', '38 min', '3.5 h')
    """
    size, unit = _time_unit(seconds)
    return f"{_two_digits(seconds / size)} {unit}"


def duration_range(low: float, high: float) -> str:
    """
    >>> duration_range(720, 960), duration_range(20, 7200), duration_range(60, 60.2)
    ('12 to 16 min', '20 s to 2 h', 'about 60 s')
    """
    if duration(low) == duration(high):
        return f"about {duration(high)}"
    size, _ = _time_unit(high)
    return f"{_two_digits(low / size) if low >= size else duration(low)} to {duration(high)}"


def quoted(symbol: str) -> str:
    return repr(symbol if len(symbol) <= _LONGEST_QUOTE else symbol[:_LONGEST_QUOTE] + "…")


def _time_unit(seconds: float) -> tuple[float, str]:
    return next(((size, unit) for least, size, unit in _UNITS if seconds >= least), (1.0, "s"))


def _two_digits(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else number(float(f"{value:.2g}"))
