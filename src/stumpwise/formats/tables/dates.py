"""Dates as people write them."""

import math
import re
from datetime import datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from stumpwise.formats.tables.words import NUMBER_GAPS
from stumpwise.inputs.values import EPOCH, array_seconds, seconds
from stumpwise.runtime.arrays import Floats

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, 9)
}
_TIME = (
    r"(?:(?:t|,? )(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?P<zone>[-+]\d\d):?(?P<zone_minutes>\d\d)?)?)?"
)
_YEAR, _DAY = r"(?P<year>\d{4}|\d\d)", r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_FORMS = [
    re.compile(form + _TIME, re.ASCII)
    for form in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?|[a-z]+)[-/.](?P<day>\d\d?)",
        r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",
        r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)",
        rf"(?P<first>\d\d?)(?P<mark>[-/])(?P<next>\d\d?)(?P=mark){_YEAR}",
        rf"{_WEEKDAY}{_DAY}\.?[- /]?(?P<month>[a-z]+)\.?,?[- /]?{_YEAR}",
        rf"{_WEEKDAY}(?P<month>[a-z]+)\.?[- ]{_DAY},?[- ]{_YEAR}",
    )
]


def parse_date(text: str, day_first: bool) -> float | None:
    """Return a cleaned text's moment as seconds since 1970 in UTC. A gap is NaN."""
    text = text.lower()
    if text in NUMBER_GAPS:
        return math.nan
    match = next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)
    if match is None:
        return None
    parts = match.groupdict("")
    if "first" in parts:
        order = ("day", "month") if day_first else ("month", "day")
        parts |= zip(order, (parts["first"], parts["next"]), strict=True)
    year, hour = int(parts["year"]), int(parts["hour"] or 0)
    if len(parts["year"]) == 2:
        year += 2000 if year < 69 else 1900
    if parts["half"]:
        hour = hour % 12 + (12 if parts["half"] == "pm" else 0)
    try:
        month = _MONTHS.get(parts["month"]) or int(parts["month"])
        minute, second = int(parts["minute"] or 0), int(parts["second"] or 0)
        microsecond = int(parts["fraction"][:6].ljust(6, "0"))
        moment = datetime(year, month, int(parts["day"]), hour, minute, second, microsecond)
    except ValueError:
        return None
    ahead = abs(int(parts["zone"] or 0)) * 3600 + int(parts["zone_minutes"] or 0) * 60
    return seconds(moment - EPOCH) + (ahead if parts["zone"].startswith("-") else -ahead)


def plain_dates(column: Any) -> Floats | None:
    """Return a column of nothing but ISO dates and gaps at Arrow's speed, or else None."""
    for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        try:
            pc.cast(column[:1000], kind)
            return array_seconds(pc.cast(column, kind).to_numpy())
        except pa.ArrowInvalid:
            continue
    return None


def shows_day_first(lines: str, day_first: bool) -> bool:
    """Tell whether any line is a date that can only be read in that order."""
    day, month = r"(?:1[3-9]|2\d|3[01])", r"(?:0?[1-9]|1[012])"
    first, second = (day, month) if day_first else (month, day)
    return re.search(rf"^ *{first}[-/]{second}[-/]\d{{2,4}}\b", lines, re.M) is not None
