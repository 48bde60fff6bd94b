"""Repeats as stories and as rates. Dismissed findings are left out of both."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

import polars as pl

from forensics.case.study import Study
from forensics.checks.repeats.repeated_sentences import REPEAT_KINDS
from forensics.config.selection import naive_utc
from forensics.review.findings import FindingSet, scan
from forensics.review.rates import Change, change, paired_rates
from forensics.text.comparing import one_sentence, shared_word_spans
from forensics.text.embedding import open_model, semantic_warnings
from forensics.text.templates import repeats_in_session
from forensics.timeline.lookup import rows_by_key

CAUSES = ("unseen", "seen", "unknown")

_CAUSE = "CASE details ->> 'could_see' WHEN 'true' THEN 'seen' WHEN 'false' THEN 'unseen' ELSE 'unknown' END"
_BINS = {"hour": timedelta(hours=1), "day": timedelta(days=1), "week": timedelta(weeks=1), "month": timedelta(days=31)}
_MOST_BINS = 120
_PROMPT_WITHIN_ROWS = 1000


@dataclass(frozen=True)
class Side:
    """The original or the repeat. `reply` and `prompt` (the user's message before it) have ROW_COLUMNS."""

    reply: dict[str, Any]
    prompt: dict[str, Any] | None
    sentence: str

    def shared_spans(self, other: "Side") -> list[tuple[int, int]]:
        """Where, in the reply, the words of its sentence lie that the other side's sentence has too."""
        return shared_word_spans(self.reply["content"], self.sentence, other.sentence)


class RepeatStudy(Study):
    repeat_kinds = REPEAT_KINDS

    @cached_property
    def findings(self) -> FindingSet:
        kinds = [*REPEAT_KINDS, "stuck_reply", "template_repeat", "false_confession"]
        return scan(self.case, self.rules, self.selection, kinds)

    @property
    def repeats(self) -> FindingSet:
        return self.findings.where(kind=REPEAT_KINDS)

    def warnings(self) -> list[str]:
        return semantic_warnings(self.rules)

    def retry_model(self) -> None:
        open_model.cache_clear()

    def by_cause(self) -> dict[str, int]:
        counts = self.repeats.query(f"SELECT {_CAUSE} AS cause, count(*) FROM findings GROUP BY cause")
        return dict.fromkeys(CAUSES, 0) | dict(counts.iter_rows())

    def stock_repeat_count(self) -> int:
        """Replies in the selection that gave a stock phrase again."""
        replies, inputs = self._replies()
        again = f"SELECT key FROM {repeats_in_session(self.case, self.rules)}"
        return int(self.case.db.value(f"SELECT count(*) FROM {replies} AND key IN ({again})", **inputs))

    def stock_phrase(self, key: int) -> Side:
        """The one that a reply gave again."""
        again = repeats_in_session(self.case, self.rules)
        return self.side(key, self.case.db.value(f"SELECT position FROM {again} WHERE key = {int(key)}"))

    def story_count(self) -> int:
        return int(self.repeats.query("SELECT count(DISTINCT details ->> 'story') FROM findings").item())

    def stories(self, limit: int, offset: int = 0) -> pl.DataFrame:
        """One finding per sentence, its first repeat, with `times` and a few `later_ids`; the most frequent first."""
        return self.repeats.query(
            f"""
            SELECT findings.*, times, later_ids FROM findings JOIN (
                SELECT min_by(id, key) AS id, count(*) AS times, min_by(message_ids[-1], key, 13)[2:] AS later_ids,
                       min(key) AS first_key, max((details ->> 'crossed_boundary') = 'true') AS crossed
                FROM findings GROUP BY details ->> 'story'
                ORDER BY times DESC, crossed DESC, first_key LIMIT {int(limit)} OFFSET {int(offset)}
            ) USING (id) ORDER BY times DESC, crossed DESC, key
            """
        )

    def citing(self, key: int) -> pl.DataFrame:
        """The few findings about a row, those anchored on it first."""
        return self.findings.query(
            "SELECT * FROM findings WHERE list_contains(message_keys, $key) ORDER BY key <> $key, key LIMIT 3",
            key=key,
        )

    def sides(self, finding: dict[str, Any]) -> tuple[Side, Side]:
        """The original and the repeat of a finding of REPEAT_KINDS."""
        details = json.loads(finding["details"])
        earlier, later = finding["message_keys"][-2:]
        return self.side(earlier, details["original_sentence"]), self.side(later, details["sentence"])

    def side(self, key: int, position: int) -> Side:
        reply = rows_by_key(self.case, [key]).row(0, named=True)
        prompt = self.case.db.value(
            f"""SELECT max(key) FROM messages
            WHERE key BETWEEN {key - _PROMPT_WITHIN_ROWS} AND {key} AND stream = {reply["stream"]} AND role = 'user'"""
        )
        asked = None if prompt is None else rows_by_key(self.case, [prompt]).row(0, named=True)
        return Side(reply, asked, one_sentence(reply["content"], position))

    def span(self) -> tuple[datetime, datetime] | None:
        """The times of the first and the last selected reply."""
        replies, inputs = self._replies()
        [(first, last)] = self.case.db.rows(f"SELECT min(created_at), max(created_at) FROM {replies}", **inputs)
        return None if first is None else (first, last)

    def over_time(self, zone: str = "UTC") -> tuple[pl.DataFrame, str]:
        """start (on that zone's clock), replies and a count per cause for each period with a reply, and its length."""
        first, last = self.span() or (datetime.min, datetime.min)
        unit = next((name for name, length in _BINS.items() if last - first <= length * _MOST_BINS), "year")
        start = "date_trunc('" + unit + "', timezone($zone, timezone('UTC', {})))"
        return self._counts(start, by_user=False, zone=zone).rename({"period": "start"}).sort("start"), unit

    def before_and_after(self, moment: datetime) -> dict[str, Change]:
        """By cause, and under "all" together. Empty unless there are replies on both sides of the moment."""
        counts = self._counts("{} >= $moment", by_user=True, moment=naive_utc(moment))
        counts = counts.with_columns(all=pl.sum_horizontal(CAUSES))
        sides = [counts.filter(period=is_after) for is_after in (False, True)]
        changes = {}
        for cause in (*CAUSES, "all"):
            before, after = paired_rates(*(side.select(found=cause, trials="replies") for side in sides))
            if before and after:
                changes[cause] = change(before, after)
        return changes

    def _counts(self, period: str, *, by_user: bool, **inputs: object) -> pl.DataFrame:
        """Replies, and repeats by cause, per `period`: SQL with {} in place of the time."""
        replies, narrowing = self._replies()
        owner = ["tenant_id", "user_id"] if by_user else []
        groups = "".join(f"{name}, " for name in owner) + f"{period} AS period"
        totals = self.case.db.frame(
            f"SELECT {groups.format('created_at')}, count(*) AS replies FROM {replies} GROUP BY ALL",
            **narrowing,
            **inputs,
        )
        causes = ", ".join(f"count(*) FILTER ({_CAUSE} = '{cause}') AS \"{cause}\"" for cause in CAUSES)
        at = groups.format('"at"')
        found = self.repeats.query(f"SELECT {at}, {causes} FROM findings GROUP BY ALL", **inputs)
        return totals.join(found, on=[*owner, "period"], how="left", nulls_equal=True).with_columns(
            pl.col(CAUSES).fill_null(0)
        )

    def _replies(self) -> tuple[str, dict[str, object]]:
        condition, inputs = self.selection.condition("created_at")
        return f"messages JOIN streams USING (stream) WHERE role = 'assistant' AND {condition}", inputs
