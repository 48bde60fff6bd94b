"""Durations as typed (1h30m) and as read (1 h 30 min)."""

import re

from forensics.config.errors import ForensicsError

MICROS = 1_000_000
MINUTE, HOUR, DAY = 60, 3600, 86400
LONGEST_S = 36_500 * DAY

_UNITS = {"d": DAY, "h": HOUR, "m": MINUTE, "s": 1}
_PART = re.compile(r"([0-9]{1,12}(?:\.[0-9]{1,6})?)\s*(d|h|min|m|s)\s*")


def parse_duration(text: str) -> float:
    """Seconds in a duration such as 90s, 30m or 1h30m. A bare number is refused: its unit would be a guess."""
    cleaned = text.strip().lower()
    parts = _PART.findall(cleaned)
    if not parts or _PART.sub("", cleaned):
        raise ForensicsError(
            f"{text!r} is not a duration. Write a number and a unit, such as 90s, 30m, 4h, 2d or 1h30m."
        )
    seconds = round(sum(float(number) * _UNITS[unit[0]] for number, unit in parts), 6)
    if seconds > LONGEST_S:
        raise ForensicsError(f"{text!r} is longer than 100 years. Choose a shorter duration.")
    return seconds


def to_micros(seconds: float) -> int:
    return round(seconds * MICROS)


def spell_duration(seconds: float) -> str:
    """The form that parse_duration reads back exactly."""
    rest, text = to_micros(seconds), ""
    for unit in "dhm":
        count, rest = divmod(rest, _UNITS[unit] * MICROS)
        text += f"{count}{unit}" if count else ""
    if rest or not text:
        text += f"{rest / MICROS:.6f}".rstrip("0").rstrip(".") + "s"
    return text


def in_words(seconds: float) -> str:
    """The two largest units, rounded down: 45 s, 30 min, 2 h 02 min, 3 d 4 h."""
    whole = int(seconds)
    days, hours, minutes = whole // DAY, whole % DAY // HOUR, whole % HOUR // MINUTE
    if days:
        return f"{days} d {hours} h" if hours else f"{days} d"
    if hours:
        return f"{hours} h {minutes:02} min" if minutes else f"{hours} h"
    if minutes:
        return f"{minutes} min {whole % MINUTE:02} s" if whole % MINUTE else f"{minutes} min"
    return f"{whole} s"
