"""The text of a sample's files."""

import csv
import io
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import tomli_w

from sample_data.generator.log import Entry, Message

Files = dict[str, str]  # text by path within the sample's folder
Row = Mapping[str, object]

PLANTED_FILE = "answers/planted.json"


@dataclass
class Fault:
    """A finding that the checks must raise. It cites at least these rows."""

    kind: str
    grade: str
    user_id: str
    story: str
    message_ids: list[Message]
    ledger_ids: list[Entry] = field(default_factory=list)
    definition: str | None = None


def csv_text(rows: Sequence[Row]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def messages_csv(messages: Iterable[Message], owner: Sequence[str] = ("user_id",)) -> str:
    columns = ["id", *owner, "role", "content", "created_at"]
    return csv_text([{column: getattr(row, column) for column in columns} for row in messages])


def json_text(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False, default=_plain) + "\n"


def json_lines(rows: Iterable[Row]) -> str:
    return "".join(json.dumps(row, ensure_ascii=False, default=_plain) + "\n" for row in rows)


def guide_toml(title: str, complaint: str, replies: Mapping[str, Message]) -> str:
    """A sample's story, and the turns to explain, each under the words of its link."""

    def place(at: Message) -> dict[str, str]:
        named = {"user": at.user_id, "tenant": at.tenant_id, "conversation": at.conversation_id, "row": str(at.id)}
        return {name: value for name, value in named.items() if value}

    links = [{"text": text, "place": place(at)} for text, at in replies.items()]
    return tomli_w.dumps({"title": title, "complaint": complaint, "links": links})


def _plain(value: object) -> object:
    if isinstance(value, Message | Entry):
        return str(value.id)
    if isinstance(value, datetime):
        return value.isoformat() + "Z"
    if isinstance(value, Fault):
        return vars(value)
    raise TypeError(f"{type(value).__name__} has no JSON form.")
