"""Times that carry no zone, moved from the chosen one to UTC."""

import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from forensics.ingest.columns.dates import YEARS, ZONES
from forensics.ingest.columns.staging import Staged

_QUARTER_HOUR_US = 900_000_000
_ZONE_IN_NAME = re.compile(
    r"(?i)(?:africa|america|asia|australia|europe|pacific)/[\w/-]+|(?:utc|gmt) ?[+-]\d[\d:]*|(?<![a-z])"
    rf"(?:local|eastern|central|pacific|cst|cdt|ist|bst|{'|'.join(name for name in ZONES if len(name) > 2)})(?![a-z])"
)


def zone_named_otherwise(column: str, zone_name: str) -> str | None:
    """The zone in a name such as `Time (PST)`, unless it may be the chosen one."""
    match = _ZONE_IN_NAME.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column))
    if match is None:
        return None
    named = match[0].lower()
    is_chosen = named in ("utc", "gmt") if zone_name == "UTC" else named != "utc"
    return None if is_chosen else match[0]


def local_to_utc(staged: Staged, column: str, local: str, zone_name: str) -> str:
    """Clocks change on a quarter of an hour, and seldom, so a few comparisons give every row its offset."""
    if zone_name == "UTC":
        return local
    zone = ZoneInfo(zone_name)
    quarters: list[tuple[datetime, int]] = staged.select(
        f"make_timestamp(epoch_us({local}) // {_QUARTER_HOUR_US} * {_QUARTER_HOUR_US}), count(*)",
        f"WHERE year({local}) BETWEEN {YEARS.start} AND {YEARS.stop} GROUP BY 1 ORDER BY 1",
    )
    cases: list[str] = []
    offset: timedelta | None = None
    doubtful: list[tuple[datetime, int]] = []
    for quarter, count in quarters:
        earlier, later = (quarter.replace(tzinfo=zone, fold=fold).utcoffset() for fold in (0, 1))
        if earlier != later:
            doubtful.append((quarter, count))
        if offset is not None and earlier != offset:
            cases.append(f"WHEN {local} < TIMESTAMP '{quarter}' THEN {offset.total_seconds():.0f}")
        offset = earlier
    if doubtful:
        staged.warn(
            f"times in {column!r} are ambiguous where the clocks changed in {zone_name} "
            f"({sum(count for _, count in doubtful):,} of them, the first near {doubtful[0][0]:%Y-%m-%d %H:%M}). "
            "They were read with the offset from before the change, and may be an hour out. Export in UTC to be sure."
        )
    last = f"{(offset or timedelta()).total_seconds():.0f}"
    seconds = f"CASE {' '.join(cases)} ELSE {last} END" if cases else last
    return f"({local} - to_seconds({seconds}))"
