"""Amounts and dates as a filter spells them."""

from __future__ import annotations

import re
import time

from quarterdeck.engine.api.keys import KeyKind

_PART = re.compile(r"([0-9]{1,18}(?:\.[0-9]{0,9})?|\.[0-9]{1,9})([a-z%°]*)")
_CLOCK = re.compile(r"(?:([0-9]{1,9})-)?([0-9]{1,9}):([0-9]{2}):([0-9]{2})")
_MEBIBYTES = {"k": 2**-10, "m": 1, "g": 2**10, "t": 2**20}
# With no unit, memory is in MiB and a time in minutes, as they are for sbatch.
_UNITS: dict[KeyKind, dict[str, float]] = {
    KeyKind.NUMBER: {"": 1, "k": 1000, "c": 1, "°c": 1},
    KeyKind.MEMORY: {"": 1}
    | {u + b: size for u, size in _MEBIBYTES.items() for b in ("", "b", "ib")},
    KeyKind.DURATION: {"": 60, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 7 * 86400},
    KeyKind.WATTS: {"": 1, "w": 1, "k": 1000, "kw": 1000},
    KeyKind.ENERGY: {"": 1, "wh": 0.001, "kwh": 1, "mwh": 1000},
    KeyKind.PERCENT: {"": 1, "%": 1},
}
_DATES = {"%Y-%m-%d": None, "%Y-%m-%dT%H:%M": 60, "%Y-%m-%dT%H:%M:%S": 1}
"""Each with its length. A day's depends on whether the clocks change in it."""


def read_amount(kind: KeyKind, words: str) -> float | None:
    """In the unit that rows hold, or None if it is no such amount."""
    words, units = words.lower(), _UNITS.get(kind, {})
    if kind is KeyKind.DURATION and (clock := _CLOCK.fullmatch(words)):
        days, hours, minutes, seconds = (int(part or 0) for part in clock.groups())
        return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    parts = _PART.findall(words)
    whole = "".join(number + unit for number, unit in parts) == words
    # Only a time has several parts, and each but the last needs a unit to be told from the next.
    joined = len(parts) == 1 or (kind is KeyKind.DURATION and all(unit for _, unit in parts[:-1]))
    if not (parts and whole and joined and all(unit in units for _, unit in parts)):
        return None
    return sum(float(number) * units[unit] for number, unit in parts)


def read_date(words: str) -> tuple[int, int] | None:
    """The first and the last second of a day, a minute or a second, in local time."""
    for form, length_s in _DATES.items():
        try:
            day = time.strptime(words.upper(), form)
            first = int(time.mktime(day))
            if length_s is None:
                length_s = int(time.mktime((*day[:2], day.tm_mday + 1, 0, 0, 0, 0, 0, -1))) - first
        except (ValueError, OverflowError):
            continue
        return first, first + length_s - 1
    return None
