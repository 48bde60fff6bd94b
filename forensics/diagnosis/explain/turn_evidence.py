"""All that an explanation reads about one turn."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from forensics.case.case import Case
from forensics.case.shards import Shard, shard_of_stream
from forensics.checks.registry import all_checks
from forensics.config.selection import Selection
from forensics.config.settings import Rules
from forensics.requests.sent import ModelView, Row
from forensics.review.findings import FindingSet, scan
from forensics.timeline.lookup import rows_by_key

Finding = dict[str, Any]  # a row of FindingSet.frame

# A turn's tool rounds and replies are read this far, and this many rows are cited for a cause.
_MOST_ROWS = 200


@dataclass(frozen=True)
class TurnEvidence:
    case: Case
    rules: Rules
    view: ModelView

    @property
    def turn(self) -> Row:
        return self.view.turn

    @property
    def is_recorded(self) -> bool:
        return self.view.basis == "recorded"

    @cached_property
    def shard(self) -> Shard:
        return shard_of_stream(self.case, self.turn["stream"])

    @cached_property
    def keys(self) -> range:
        """The turn's row and all that follow it, up to the user's next message."""
        return range(self.turn["key"], turns_beside(self.case, self.turn)[1] or _span(self.case, self.turn).stop)

    @cached_property
    def replies(self) -> list[Row]:
        return [row for row in self.rows(list(self.keys)) if row["role"] == "assistant" and row["content"].strip()]

    @cached_property
    def scanned(self) -> FindingSet:
        return scan(self.case, self.rules, Selection(user=self.turn["user_id"], tenant=self.turn["tenant_id"]))

    @cached_property
    def findings(self) -> list[Finding]:
        """Those of this conversation that bear on this turn, worst first."""
        swapped = {message.key for message in self.view.messages if "swapped" in message.marks}
        in_history = {message.key for message in self.view.messages} - {self.turn["key"]}

        def bears(finding: Finding) -> bool:
            kind, cited = finding["kind"], finding["message_keys"]
            if kind == "tie_inversion":  # anchored at the tie, but felt at the turns that read it back
                return not (swapped if self.is_recorded else in_history).isdisjoint(cited)
            if kind == "user_protest":  # about the reply before it
                return self.keys.stop in finding["covers"]
            is_run = kind in ("memory_loop", "stuck_reply")
            return any(key in self.keys for key in (cited if is_run else finding["covers"]))

        return list(filter(bears, self.scanned.where(stream=[self.turn["stream"]]).frame().to_dicts()))

    def of_role(self, *, symptoms: bool) -> list[Finding]:
        return [finding for finding in self.findings if all_checks()[finding["kind"]].is_symptom == symptoms]

    def rows(self, keys: list[int]) -> list[Row]:
        return rows_by_key(self.case, sorted(keys)[-_MOST_ROWS:]).to_dicts()


def turns_beside(case: Case, turn: Row) -> tuple[int | None, int | None]:
    """The keys of the conversation's turns before and after this one."""
    key, span = turn["key"], _span(case, turn)
    [(before, after)] = case.db.rows(
        f"""SELECT max(key) FILTER (key < {key}), min(key) FILTER (key > {key}) FROM messages
        WHERE key >= {span.start} AND key < {span.stop} AND role = 'user'"""
    )
    return before, after


def _span(case: Case, turn: Row) -> range:
    return range(*case.db.rows(f"SELECT first_key, end_key FROM streams WHERE stream = {turn['stream']}")[0])
