"""Which column is which field, by the columns' names and, where those leave doubt, their first values."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache

from forensics.chat.roles import known_role
from forensics.ingest.fields.names import AUTHOR_NAMES, FIELDS, NO, ROLE_FLAGS, SENDER_NAMES, YES, TableName, squashed

Sample = Mapping[str, Sequence[str]]  # each column's first values that are not empty

# Names that may hold something else, and are taken as the role only when their values are roles.
_WEAK_ROLE_NAMES = {"type", "messagetype", "source", "direction"}
_BOT_NAMES = ("bot", "ai", "gpt", "chatbot")
_BOTH_SIDES = {"user", "assistant"}
_UNIT_OR_ZONE = re.compile(r"\s*[(\[].*[)\]]\s*$|[ _](utc|gmt|iso|unix|epoch|ms|us|ns|millis)$", re.I)
# MongoDB, DynamoDB and Firestore wrap a value in an object that names its type.
_TYPE_WRAPPERS = re.compile(r"(\.(\$\w+|S|N|BOOL|(string|integer|double|boolean|timestamp)Value))+$")
# The recipient's role is the opposite of the message's, and a quoted message has a text and a time of its own.
_ABOUT_ANOTHER = re.compile(r"(^|\.)(to([._ ]|(?-i:[A-Z]))|recipient|receiver|reply_?to|quoted|parent\.)", re.I)
_TABLE_PREFIX = re.compile(r"^(msg|message|chat|log)_(?!id$)", re.I)
_WORDS = re.compile(r"\w\W? \w|[^\x00-\x7f]")
_BODY = re.compile(r"[{\[]|data:|event:")
_CLOCK_NAME = re.compile("time|clock|zeit|hora|heure", re.I)
_CLOCK = re.compile(r"(1899-12-3. )?\d\d?:\d\d(:\d\d([.,]\d+)?)?\s*([ap]\.?\s?m\.?)?\s*(z|utc|[+-][\d:]+)?", re.I)
_DATE = re.compile(r"(?!\d+(\.\d+)?$)[^:]+([T ]00:00(:00)?)?|\d{8}")
_DATE_AND_CLOCK = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}[T ,-]+\d\d?:\d\d.{0,25}")


def guess_mapping(table: TableName, columns: list[str], sample: Sample, fixed: Mapping[str, str]) -> dict[str, str]:
    """`fixed` is kept as it is; an empty column there leaves its field unmapped."""
    guess = _Guess(table, columns, sample, fixed)
    if table == "messages":
        guess.choose_shape()
    guess.by_name()
    guess.choose_time()
    if table == "messages":
        guess.drop_misleading_names()
        guess.choose_recipient()
    if table == "requests":
        guess.choose_request()
    if table == "ledger":
        guess.choose_snapshot()
        guess.choose_text()
    return {field: column for field, column in guess.mapping.items() if column}


class _Guess:
    def __init__(self, table: TableName, columns: list[str], sample: Sample, fixed: Mapping[str, str]) -> None:
        self.columns, self.sample, self.fixed = columns, sample, fixed
        self.mapping = dict(fixed)
        self.ranked = {field: list(ranked) for field, ranked in _ranked(table, tuple(columns)).items()}

    def free(self, field: str) -> list[str]:
        return [column for column in self.ranked[field] if column not in self.mapping.values()]

    def unused(self) -> list[str]:
        taken = self.mapping.values()
        return [column for column in self.columns if column not in taken and not _ABOUT_ANOTHER.search(column)]

    def could_fill(self, field: str) -> bool:
        return bool(self.mapping.get(field, self.free(field)))

    def mostly(self, column: str, test: Callable[[str], object]) -> bool:
        values = self.sample.get(column, ())
        return sum(bool(test(value.strip())) for value in values) * 2 > len(values)

    def choose_shape(self) -> None:
        """A row is one message with a role, or else a question and its answer."""
        as_pairs = bool(self.fixed.get("question") or self.fixed.get("answer"))
        if not as_pairs:
            role = self._role()
            self.mapping.setdefault("role", "" if self._is_only_the_askers(role) else role)
        if not self.mapping.get("role"):
            self.ranked["question"] += self.ranked["content"]
            named = {squashed(column): column for column in self.unused()}
            asker, answerer = named.get("human") or named.get("user"), named.get("assistant")
            if not answerer and not self.could_fill("answer"):
                answerer = next((named[name] for name in _BOT_NAMES if name in named), None)
            if asker and answerer and not self.could_fill("question"):
                self.mapping = {"question": asker, "answer": answerer} | self.mapping
        role = self.mapping.get("role", "")
        has_messages = role and (self.could_fill("content") or self._roles_in(role) >= _BOTH_SIDES)
        as_pairs = as_pairs or (not has_messages and self.could_fill("question") and self.could_fill("answer"))
        self.mapping |= dict.fromkeys(("role", "content") if as_pairs else ("question", "answer"), "")

    def by_name(self) -> None:
        for field in self.ranked:
            if field not in self.mapping and (free := self.free(field)):
                filled = next((column for column in free if self.sample.get(column)), free[0])
                self.mapping[field] = free[0] if squashed(free[0]) == squashed(field) else filled

    def choose_time(self) -> None:
        """Pair a column of dates with one of clocks; with no likely name, take the only column that holds times."""
        unused = self.unused()
        if "created_at" not in self.mapping:
            timed = [column for column in unused if self.mostly(column, _DATE_AND_CLOCK.fullmatch)]
            self.mapping["created_at"] = timed[0] if len(timed) == 1 else ""
        chosen = self.mapping["created_at"]
        if "time_of_day" in self.fixed or not chosen:
            return
        dates = [column for column in (chosen, *self.free("created_at")) if self.mostly(column, _DATE.fullmatch)]
        clocks = [column for column in unused if _CLOCK_NAME.search(column) and self.mostly(column, _CLOCK.fullmatch)]
        if dates and "created_at" not in self.fixed and self.mostly(chosen, _CLOCK.fullmatch):
            self.mapping |= {"created_at": dates[0], "time_of_day": chosen}
        elif chosen in dates and clocks:
            self.mapping["time_of_day"] = clocks[0]
        elif chosen in dates and "created_at" not in self.fixed:
            exact = (column for column in self.free("created_at") if self.mostly(column, _DATE_AND_CLOCK.fullmatch))
            self.mapping["created_at"] = next((name for name in exact if "update" not in squashed(name)), chosen)

    def drop_misleading_names(self) -> None:
        """`split` may be train or test, `active` may describe the user, and a reply's author is not its user."""
        guessed = {field: column for field, column in self.mapping.items() if field not in self.fixed}
        is_false = {
            "rating_comment": not self.mapping.get("rating"),
            "split": not self.mostly(guessed.get("split", ""), _is_flag),
            "active": not (self.mostly(guessed.get("active", ""), _is_flag) and self.mapping.get("parent_id")),
            "user_id": squashed(guessed.get("user_id", "")) in AUTHOR_NAMES and self.mapping.get("conversation_id"),
        }
        self.mapping |= {field: "" for field in guessed if is_false.get(field)}

    def choose_recipient(self) -> None:
        """In a log of who wrote to whom, the user is the sender of a question and the recipient of its reply."""
        if "recipient_id" in self.fixed:
            return
        recipient = self.mapping.pop("recipient_id", "")
        senders = [name for name in self.columns if squashed(name) in SENDER_NAMES and None in self._roles_in(name)]
        is_open = "user_id" not in self.fixed and not self.mapping.get("session_id")
        user = self.mapping.get("user_id") or (next(iter(senders), "") if is_open else "")
        if user not in senders or self.mapping.get("conversation_id"):
            return
        if self.mapping.get("answer"):
            self.mapping["user_id"] = user
        elif not set(self.sample[user]).isdisjoint(self.sample.get(recipient, ())):
            self.mapping |= {"user_id": user, "recipient_id": recipient}

    def choose_request(self) -> None:
        """`system` may name the provider, and the `conversation` of a request's body is the provider's own."""
        if "system" not in self.fixed and not self.mostly(column := self.mapping.get("system", ""), _WORDS.search):
            self.mapping["system"] = "" if self.sample.get(column) else column
        if "conversation_id" not in self.fixed and self.mapping.get("conversation_id", "").endswith(".conversation"):
            self.mapping["conversation_id"] = ""
        if not any(self.mapping.get(field) or field in self.fixed for field in ("user_id", "conversation_id")):
            sessions = [column for column in self.unused() if squashed(column.split(".")[-1]) == "sessionid"]
            self.mapping["conversation_id"] = next(iter(sessions), "")
        if "response" not in self.mapping:  # a gateway names each side's, as in upstreamResponse
            named = (column for column in self.unused() if squashed(column).endswith(("response", "responsebody")))
            self.mapping["response"] = next((column for column in named if self.mostly(column, _BODY.match)), "")

    def choose_snapshot(self) -> None:
        """A ledger is a snapshot when its text is lists and its one time is when each list was last written."""
        content = self.mapping.get("content", "")
        if self.fixed.get("content") and not self.fixed.get("items"):
            self.mapping["items"] = ""
        is_updated = "update" in squashed(self.mapping.get("created_at", ""))
        if not self.mapping.get("items") and is_updated and self.mostly(content, re.compile(r"\[\s*[]\"{]").match):
            self.mapping["items"] = content
        if self.mapping.get("items"):
            self.mapping["content"] = ""
            updated = [column for column in self.columns if squashed(column) == "updatedat"]
            if updated and "created_at" not in self.fixed:
                self.mapping["created_at"] = updated[0]

    def choose_text(self) -> None:
        """With no likely name, an entry's text is the only column left that holds words."""
        worded = [column for column in self.unused() if self.mostly(column, _WORDS.search)]
        if "content" not in self.mapping and self.mapping.get("kind") and len(worded) == 1:
            self.mapping["content"] = worded[0]

    def _is_only_the_askers(self, column: str) -> bool:
        """Beside a column of replies, a `role` or `sender` that never names the bot describes who asked."""
        roles = self._roles_in(column)
        has_replies = any(self.mostly(answer, _WORDS.search) for answer in self.free("answer"))
        return has_replies and roles in ({"user"}, {None})

    def _roles_in(self, column: str) -> set[str | None]:
        return set(map(known_role, self.sample.get(column, ())))

    def _role(self) -> str:
        named = self.free("role")
        unused = self.unused()
        flags = [column for column in unused if squashed(column.split(".")[-1]) in ROLE_FLAGS]
        values = set(self.sample.get(named[0], ())) if named else set()
        if len(values) == 1 or (values and self._roles_in(named[0]) == {"user"}):
            # One side throughout, as when `role` is that of the user's account.
            telling = [column for column in (*named, *unused) if self._roles_in(column) >= _BOTH_SIDES]
            telling += [name for name in flags if self.mostly(name, _is_flag) and len(set(self.sample[name])) > 1]
            if telling:
                return telling[0]
        choices = (
            (column for column in named if squashed(column) == "role" or self.mostly(column, known_role)),
            (column for column in flags if not self.sample.get(column) or self.mostly(column, _is_flag)),
            (column for column in unused if (roles := self._roles_in(column)) >= _BOTH_SIDES and None not in roles),
            (column for column in named if squashed(column.split(".")[-1]) not in _WEAK_ROLE_NAMES),
        )
        return next((column for choice in choices for column in choice), "")


@lru_cache(maxsize=256)
def _ranked(table: TableName, columns: tuple[str, ...]) -> dict[str, list[str]]:
    """The columns whose names suggest each field, likeliest first."""
    is_prefixed = all(map(_TABLE_PREFIX.match, (column for column in columns if not column.lower().endswith("id"))))
    forms = {column: _name_forms(column, is_prefixed) for column in columns}
    return {field: _candidates(names, forms) for field, names in FIELDS[table].items()}


def _name_forms(column: str, is_prefixed: bool) -> list[str]:
    """The whole name, the name less a unit or zone, and the ends of a dotted path or of a name like `msg_role`."""
    column = _TYPE_WRAPPERS.sub("", column[-200:])
    if _ABOUT_ANOTHER.search(column):
        return [squashed(column)]
    parts = (_TABLE_PREFIX.sub(".", column) if is_prefixed else column).split(".")
    # The id of a nested object is that object's, not the row's.
    ending = "" if squashed(parts[-1]) == "id" else parts[-1]
    return [squashed(form) for form in (column, _UNIT_OR_ZONE.sub("", column), "".join(parts[-2:]), ending)]


def _candidates(names: list[str], forms: dict[str, list[str]]) -> list[str]:
    ranks = {
        column: min(matches)
        for column, spellings in forms.items()
        if (matches := [(level, names.index(form)) for level, form in enumerate(spellings) if form in names])
    }
    return sorted(ranks, key=ranks.__getitem__)


def _is_flag(value: str) -> bool:
    return value.lower() in YES + NO
