"""What one Python value means, whichever library made it."""

import math
import sys
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from numbers import Complex, Integral, Real
from typing import Any
from uuid import UUID

import numpy as np

from stumpwise.runtime.arrays import Array, Floats

Category = str | int | float | bool
Value = Category | datetime | None

EPOCH = datetime(1970, 1, 1)
COMPLEX = "Complex data not supported"
TICKS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def plain(value: Any) -> Value:
    """Return text, a number, a moment in UTC without its zone, or None for a gap.

    A duration or a time of day becomes its number of seconds.
    """
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, float):
        return None if value != value else float(value)
    if isinstance(value, np.datetime64 | np.timedelta64):
        unit = np.dtype(f"{value.dtype.char}8[us]")
        return plain(value.astype(unit).item())
    if isinstance(value, Enum):
        return plain(value.value)
    if isinstance(value, str | UUID):
        return str(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, np.bool_):
        return bool(value)
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real | Decimal):
        return plain(float(value))
    if isinstance(value, Complex):
        raise ValueError(COMPLEX)
    if pandas := sys.modules.get("pandas"):
        if value is pandas.NA or value is pandas.NaT:
            return None
        if isinstance(value, pandas.Interval):
            return str(value)
        if isinstance(value, pandas.Period):
            value = value.to_timestamp()
    return _plain_time(value)


def _plain_time(value: Any) -> Value:
    if isinstance(value, datetime):
        return value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
    if isinstance(value, date):
        return datetime(value.year, value.month, value.day)
    if isinstance(value, timedelta):
        return seconds(value)
    if isinstance(value, time):
        return seconds(datetime.combine(EPOCH, value, tzinfo=None) - EPOCH)
    raise TypeError(
        f"each cell of the X argument must be a string, a number or a date, "
        f"not {type(value).__name__}"
    )


def seconds(span: timedelta) -> float:
    return (span.days * 86_400 + span.seconds) + span.microseconds / 10**6


def array_seconds(times: Array) -> Floats:
    """Return datetime64 or timedelta64 cells as seconds, rounded as `seconds` rounds them."""
    unit, step = np.datetime_data(times.dtype)
    if unit not in ("s", "ms", "us") or step != 1:
        unit = "us" if unit in (*TICKS_A_SECOND, "ps", "fs", "as") else "s"
        times = times.astype(f"{times.dtype.char}8[{unit}]")
    ticks, a_second = times.view(np.int64), TICKS_A_SECOND[unit]
    whole = ticks // a_second
    cells: Array = whole + (ticks - whole * a_second) / a_second
    cells[np.isnat(times)] = np.nan
    return cells


def category_of(value: Category | datetime) -> Category:
    """Return the one form, which JSON can hold, that stands for all equal values."""
    if isinstance(value, datetime):
        return value.isoformat(timespec="microseconds").removesuffix(".000000")
    if isinstance(value, float):
        if math.isinf(value):
            return str(value)
        return int(value) if value.is_integer() else value
    return value


def number_in(text: str) -> int | float | None:
    """Return the number that a text spells, NaN for a blank one, and None for any other."""
    word = text.strip().lower()
    if word in ("", "true", "false"):
        return word == "true" if word else math.nan
    if "_" in word:
        return None
    try:
        # Long codes must not be rounded onto each other.
        return int(word) if word.removeprefix("-").isdecimal() and len(word) < 99 else float(word)
    except ValueError:
        return None
