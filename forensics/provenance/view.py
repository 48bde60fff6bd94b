"""What the model was sent: at one turn, and over the whole request log."""

from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from forensics.case.case import Case
from forensics.case.shards import Shard, shard_of_message, shard_of_stream
from forensics.chat.pasted import parse_prompt
from forensics.config.errors import ForensicsError
from forensics.config.profile import Profile
from forensics.config.selection import Selection
from forensics.config.settings import Rules
from forensics.provenance.ledger_lists import rebuilt_blocks, recorded_blocks
from forensics.provenance.reading import CallAccount, call_at
from forensics.provenance.rebuilt import rebuilt_messages
from forensics.provenance.recorded import recorded_messages
from forensics.provenance.sent import Basis, Line, ModelView, Row, lined_up
from forensics.provenance.tables import (
    calls,
    has_requests,
    is_logged,
    links_in_words,
    turn_calls,
    unchecked_requests,
    unchecked_warning,
)
from forensics.provenance.window_fit import WindowFit, window_fit
from forensics.timeline.lookup import rows_by_key
from forensics.timeline.sessions import timeline

# When a request carries no history, this many of the rows that it could have carried are shown.
_UNSENT_SHOWN = 6


@dataclass(frozen=True)
class SentContext:
    """A key may be a turn's, or that of any later row up to the next turn, such as its reply."""

    case: Case
    rules: Rules
    selection: Selection

    def at_turn(self, key: int) -> ModelView:
        """The turn's request if there is one, else what the profile would send."""
        return self.recorded(key) or self.rebuilt(key)

    def recorded(self, key: int) -> ModelView | None:
        shard, turn = self._turn(key)
        if (account := call_at(shard, self.rules, turn["key"], key)) is None:
            return None
        call = account.call
        is_bare = not (call["keys"] or call["is_partial"])
        first_shown = max(turn["first_key"], turn["key"] - _UNSENT_SHOWN) if is_bare else None
        lines = lined_up(self.case, turn, recorded_messages(account), turn["session"], first_shown)
        return ModelView(
            turn,
            "recorded",
            lines,
            recorded_blocks(shard, self.rules, turn, call["request"]),
            _older_rows(lines, turn),
            request_id=call["request_id"],
            model=call["model"],
            epoch=call["epoch"],
            other_requests=calls(shard, self.rules).filter(key=turn["key"]).height - 1,
            hides_logged=call["request"] < 0 and is_logged(shard, self.rules, turn["key"]),
            doubt=_doubt(account),
            account=account,
        )

    def rebuilt(self, key: int, profile: Profile | None = None) -> ModelView:
        rules = self.rules if profile is None else replace(self.rules, profile=profile, profile_applies=True)
        shard, turn = self._turn(key)
        messages, first_shown = rebuilt_messages(shard, rules, turn)
        lines = lined_up(self.case, turn, messages, turn["session"], first_shown)
        basis: Basis = "rebuilt" if rules.profile_applies else "example"
        if not rules.profile.history.type.is_known:
            basis = "unknown"
        blocks, doubt = rebuilt_blocks(shard, rules, turn), None
        if basis == "rebuilt" and rules.profile.sends_assistant_turns is None:
            doubt = "The profile does not say whether replies are sent. They are shown as if they were."
        return ModelView(turn, basis, lines, blocks, _older_rows(lines, turn), doubt=doubt)

    def turn_of(self, key: int) -> int:
        return int(self._turn(key)[1]["key"])

    def check_prompt(self, text: str) -> None:
        """Raise if the text could not stand as a request."""
        parse_prompt(text)

    def has_requests(self) -> bool:
        return has_requests(self.case, self.rules)

    def unchecked(self) -> dict[str, list[str]]:
        return unchecked_requests(self.case, self.rules)

    def links(self) -> str | None:
        return links_in_words(self.case, self.rules)

    def warning(self) -> str | None:
        return unchecked_warning(self.case, self.rules)

    def window(self) -> WindowFit:
        return window_fit(self.case, self.rules)

    def turns_with_requests(self, stream: int) -> list[int]:
        return turn_calls(shard_of_stream(self.case, stream), self.rules).filter(stream=stream)["key"].to_list()

    def _turn(self, key: int) -> tuple[Shard, dict[str, Any]]:
        shard = shard_of_message(self.case, key)
        rows = timeline(shard, self.rules.gap_s)
        stream = rows.filter(stream=rows["stream"][key - shard.keys.start])
        earlier = stream.filter("is_turn", pl.col("key") <= key)
        if earlier.is_empty():
            raise ForensicsError(
                "That row comes before the user's first message. Choose a user's message or its reply."
            )
        place = earlier.select("key", "session", "session_start").row(-1, named=True) | {"first_key": stream["key"][0]}
        return shard, rows_by_key(self.case, [place["key"]]).row(0, named=True) | place


def _doubt(account: CallAccount) -> str | None:
    call = account.call
    if call["unseen"]:
        return f"The log does not show all that the model could read: {'; '.join(call['unseen'])}."
    if call["turn_chars"] and (call["turn_position"] is None or call["is_rewritten"]):
        why = "The app rewrote it" if call["is_rewritten"] else "The app left it out or rewrote it"
        return f"The request does not hold this turn's text. {why}, or the request is another turn's."
    return None


def _older_rows(lines: list[Line], turn: Row) -> int:
    return int(min(line.stored["key"] for line in lines if line.stored) - turn["first_key"])
