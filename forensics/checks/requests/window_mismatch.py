"""The history that is sent has another length than the profile declares."""

import polars as pl

from forensics.case.case import Case
from forensics.case.shards import Shard
from forensics.checks.check import needs_profile, needs_requests
from forensics.checks.requests.call_check import call_check, request_settings, with_details
from forensics.checks.requests.missing_rows import GARBLED, LACKS_TURN
from forensics.config.settings import Rules
from forensics.config.wording import counted
from forensics.provenance.tables import departures, turn_calls
from forensics.provenance.window_fit import WindowFit, is_full, length_column, window_fit

# Counting the turn itself, pinning the first message or keeping an exchange whole moves a window's edge this far.
_SLACK = {"rows": 2, "exchanges": 1}


def _find(shard: Shard, rules: Rules) -> pl.DataFrame:
    fit, size, unit = window_fit(shard.case, rules), rules.profile.history.size or 0, rules.profile.history.unit
    garbled = departures(shard, rules).filter(pl.col("what").is_in([*GARBLED[:2], "recent"]))
    requests = turn_calls(shard, rules).filter(~LACKS_TURN, ~pl.col("request").is_in(garbled["request"].implode()))
    requests = requests.with_columns(is_full=is_full(rules.gap_s))
    faulty = [requests.clear().with_columns(is_sure=pl.lit(True))]
    if (is_sure := _is_larger(fit, size, unit)) is not None:
        faulty.append(requests.filter(pl.col(f"window_{unit}") > size).with_columns(is_sure=is_sure))
    if (is_sure := _is_smaller(fit, size, unit)) is not None:
        faulty.append(requests.filter("is_full").with_columns(is_sure=is_sure))

    other = "exchanges" if unit == "rows" else "rows"
    cause = (
        f": the app's limit counts {other}, since the lengths fit {counted(size, other.removesuffix('s'))}"
        if size and fit.longest(other) == size
        else ""
    )
    declared = f", where the profile declares {counted(size, unit.removesuffix('s'))}{cause}."
    summary = (
        "The request's unbroken window of history holds "
        + length_column(pl.col("window_rows"), pl.col("window_exchanges"))
        + declared
    )
    return pl.concat(faulty).with_columns(
        with_details(rows="window_rows", exchanges="window_exchanges"), summary=summary
    )


def _is_larger(fit: WindowFit, size: int, unit: str) -> bool | None:
    """True if surely, False if perhaps, None if not. No trimming makes history longer, so one request can show it."""
    longest, usual = fit.longest(unit), fit.agreed(unit)
    if longest <= size:
        return None
    if size == 0 or longest > size + _SLACK[unit]:
        return True
    if usual is None:
        return False
    # One row over may only complete an exchange.
    return None if usual <= size else unit == "exchanges" or usual > size + 1 or usual == 2 * size


def _is_smaller(fit: WindowFit, size: int, unit: str) -> bool | None:
    """Any app trims, so only a ceiling that full windows agree on, and no request passes, is another setting."""
    # Rows that an app counts and then drops, such as tool results, lie within the span.
    rows, exchanges = fit.agreed("rows"), fit.longest("exchanges")
    counts_sent_rows = rows is not None and fit.agreed("span") is None and abs(rows - 2 * exchanges) <= 1
    longest = fit.longest(unit if unit == "exchanges" or counts_sent_rows else "span")
    has_ceiling = any(fit.agreed(measure) == fit.longest(measure) for measure in ("span", "rows", "exchanges"))
    if not has_ceiling or longest >= size - (unit == "rows"):
        return None
    # With no history at all, the provider may be keeping it.
    return longest > 0 and (longest < size - _SLACK[unit] or 2 * longest <= size)


def _needs_size(case: Case, rules: Rules) -> str | None:
    return None if rules.profile.history.type.keeps_last else "needs a profile that gives the history's size"


WINDOW_MISMATCH = call_check(
    kind="window_mismatch",
    title="History window differs from its setting",
    severity="medium",
    rank=20,
    meaning="The requests carry more or less history than the profile declares, as when exchanges are taken for rows.",
    cure="Put the unit in the setting's name, convert it in one place, and refuse settings that contradict each other.",
    needs=(needs_requests, needs_profile, _needs_size),
    reads=lambda rules: (request_settings(rules), rules.profile.history),
    at_calls=_find,
)
