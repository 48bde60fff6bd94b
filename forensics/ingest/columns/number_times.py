"""Times written as one number: epochs in any unit, Julian days, spreadsheet dates and 20260710233900."""

from forensics.config.errors import ForensicsError
from forensics.ingest.columns.staging import Staged

# The ranges lie far apart (each covers about 1979 to 2100), so a number's size tells what it counts.
_EPOCH_SECONDS = (3e8, 5e9)
_SPREADSHEET_DAYS = (29_000, 73_000)
_JULIAN_DAYS = (2_444_000, 2_490_000)
_DOTNET_TICKS = (6.3e17, 6.7e17)  # as nanoseconds these would be about 1990, so they are tried first
_YEAR_ONE_TO_1970_US = 62_135_596_800_000_000
_YEAR_2000_S = 946_684_800
_DIGITS = ((14, "%Y%m%d%H%M%S"), (12, "%Y%m%d%H%M"), (8, "%Y%m%d"))


def read_number_times(staged: Staged, column: str, text: str) -> tuple[str, list[str]]:
    """SQL for a number as a time in UTC, and for each way in which it may be a time on the local clock."""
    is_rounded = f"contains({text}, 'E') AND length({text}) < {len('1.589375697E+09')}"
    for (rounded,) in staged.select(text, f"WHERE {is_rounded} LIMIT 1"):
        # An exact number that ends in zeros is short too, but then others are not.
        if not staged.has(f"contains({text}, 'E') AND NOT ({is_rounded})"):
            raise ForensicsError(
                f"{staged.raw.label}, {staged.place_of_first(is_rounded)}: a spreadsheet has rounded the times in "
                f"column {column!r} to {rounded}. Export the data again without opening it in a spreadsheet."
            )
    number = staged.derive(f"try_cast(replace({text}, ',', '.') AS DOUBLE)", "DOUBLE")
    low, high = _EPOCH_SECONDS
    ranges = {(low * unit, high * unit): f"round({number} * {10**6 // unit})::BIGINT" for unit in (1, 10**3, 10**6)}
    ranges[_DOTNET_TICKS] = f"try_cast({text} AS BIGINT) // 10 - {_YEAR_ONE_TO_1970_US}"
    ranges[low * 10**9, high * 10**9] = f"try_cast({text} AS BIGINT) // 1000"  # too many digits for a DOUBLE
    ranges[_JULIAN_DAYS] = f"round(({number} - 2440587.5) * 86400000)::BIGINT * 1000"
    [(smallest, largest)] = staged.select(f"min({number}), max({number})")
    if low <= largest < _YEAR_2000_S:
        staged.warn(f"the numbers in {column!r} were read as seconds from 1970, which puts them before 2000.")
    for (start, end), micros in ranges.items():
        if start <= smallest and largest <= end:
            return f"make_timestamp({micros})", []
    cases = " ".join(f"WHEN {number} BETWEEN {start} AND {end} THEN {sql}" for (start, end), sql in ranges.items())
    on_clock = [
        f"CASE WHEN length({text}) = {length} AND {text}[:2] IN ('19', '20') THEN try_strptime({text}, '{form}') END"
        for length, form in _DIGITS
    ]
    return f"make_timestamp(CASE {cases} END)", on_clock + _spreadsheet_dates(staged, column, text, number)


def _spreadsheet_dates(staged: Staged, column: str, text: str, number: str) -> list[str]:
    is_days = f"{number} BETWEEN {_SPREADSHEET_DAYS[0]} AND {_SPREADSHEET_DAYS[1]}"
    [(days, small, length)] = staged.select(
        f"count(*) FILTER ({is_days}), count(*) FILTER ({number} < 1e6), max(length({text})) FILTER ({is_days})"
    )
    # Seconds counted from the start of a log pass through this range too; serial dates stay inside it.
    if not days or days * 4 < small * 3:
        return []
    decimals = length - len("46213.")
    loss = "" if decimals >= 5 else ", and have too few decimals to keep their seconds"
    staged.warn(f"the numbers in {column!r} were read as spreadsheet dates, counted in days from 1900{loss}.")
    step = 1000 if decimals > 8 else 10**6  # anything finer is only rounding
    micros = f"round(({number} - 25569) * {86400 * 10**6 // step})::BIGINT * {step}"
    return [f"CASE WHEN {is_days} THEN make_timestamp({micros}) END"]
