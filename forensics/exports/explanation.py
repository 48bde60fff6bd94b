"""An explanation to hand over: as JSON, as Markdown for a ticket, or as a regression probe."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import polars as pl

from forensics.case.study import Study
from forensics.config.errors import ForensicsError
from forensics.diagnosis.explain.explanation import Explanation, Observation
from forensics.exports.markdown_text import block, code, prose
from forensics.exports.probe_files import inspect_samples, promptfoo_config
from forensics.exports.redaction import Redaction
from forensics.exports.tables import iso, json_text
from forensics.replay.phrases import phrase_of, telling_phrases
from forensics.replay.probes import Probe
from forensics.requests.sent import Row

_MOST_ROWS = 4
_MOST_CHARS = 1500
_OWNER = ("tenant_id", "user_id", "conversation_id")
_ID_KEYS = ("message_id", "message_ids", "reply_id", "entry_ids", "given_in", "left_at", "previous_message_id")
_CONTACTS = re.compile(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+|https?://\S+|\+?\d(?:[\s().-]{0,2}\d){5,}")


class ExplanationFiles(Study):
    """Redacted JSON and Markdown hold no text of the conversation. A probe must keep its wording, to be of any use."""

    def json(self, explanation: Explanation, *, redact: bool = False) -> str:
        return json_text(_record(explanation, redact))

    def markdown(self, explanation: Explanation, *, redact: bool = False) -> str:
        hide = _hiding(explanation, redact)
        return "\n\n".join(_blocks(explanation, hide, with_text=not redact)) + "\n"

    def probe(self, explanation: Explanation, format: str, *, redact: bool = False) -> str:
        turn, reply, view = explanation.turn, explanation.reply, explanation.view
        if reply is None:
            raise ForensicsError("This turn has no reply, so a probe has nothing to forbid. Choose a turn with one.")
        if view.basis == "unknown":
            raise ForensicsError(
                "What the model was sent is unknown. Load the requests, or describe the app's history."
            )
        # The example profile drops replies, which nothing says that this app does.
        messages = view.with_replies() if view.basis == "example" else view.as_sent()
        first = next(iter([*explanation.causes, *explanation.symptoms]), None)
        if redact:
            hide = _hiding(explanation, redact)
            named = _whole_words([turn[name] for name in _OWNER if len(turn[name] or "") > 2])
            messages = _masked(messages, named)
            turn, reply = (
                row | {name: hide(row[name]) for name in ("id", *_OWNER)} | {"content": _masked(row["content"], named)}
                for row in (turn, reply)
            )
        phrases = telling_phrases(reply["content"], turn["content"])
        phrases = phrases or list(filter(None, [phrase_of(reply["content"], turn["content"])]))
        if not phrases:
            raise ForensicsError("The reply has no words, so a probe has nothing to forbid. Choose another turn.")
        finding_id = first.finding_id if first and not redact else None
        probes = [Probe(first.kind if first else "bad_reply", finding_id, turn, reply, view.basis, messages, phrases)]
        return promptfoo_config(probes, f"Row {turn['id']}") if format == "promptfoo" else inspect_samples(probes)


def _hiding(explanation: Explanation, redact: bool) -> Callable[[Any], Any]:
    """Replaces the ids in a value or a sentence with the pseudonyms that a redacted scan gives them."""
    if not redact:
        return lambda value: value
    redaction, record = Redaction.with_own_key(), explanation.as_dict()
    cited = [row for each in (*explanation.causes, *explanation.symptoms) for row in each.rows]
    columns = {name: [row[name] for row in (explanation.turn, *cited)] for name in _OWNER}
    columns |= {"message_id": list(_under(record, _ID_KEYS)), "id": list(_under(record, ("finding_id",)))}
    pseudonyms: dict[str, dict[str, str]] = {}
    for name, values in columns.items():
        plain = pl.Series(name, values, pl.String).drop_nulls()
        pseudonyms[name] = dict(zip(plain, redaction.apply(plain.to_frame()).to_series(), strict=True))
    whole = {plain: hidden for each in reversed(pseudonyms.values()) for plain, hidden in each.items()}
    # A sentence names rows, and never users.
    in_sentences = _whole_words(list(pseudonyms["message_id"]))

    def hide(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        return whole.get(value) or in_sentences.sub(lambda found: pseudonyms["message_id"][found[0]], value)

    return hide


def _record(explanation: Explanation, redact: bool) -> Any:
    hide = _hiding(explanation, redact)

    def hidden(value: Any, name: str) -> Any:
        if isinstance(value, dict):
            return {key: hidden(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [hidden(item, name) for item in value]
        return hide(value) if name in (*_ID_KEYS, *_OWNER, "finding_id", "summary") else value

    return hidden(explanation.as_dict(), "")


def _under(value: Any, names: tuple[str, ...], name: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _under(item, names, key)
    elif isinstance(value, list):
        for item in value:
            yield from _under(item, names, name)
    elif name in names and value is not None:
        yield value


def _whole_words(texts: list[str]) -> re.Pattern[str]:
    choices = "|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)"
    return re.compile(rf"(?<!\w)(?:{choices})(?!\w)")


def _masked(value: Any, named: re.Pattern[str], name: str = "") -> Any:
    if isinstance(value, dict):
        return {key: _masked(item, named, key) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked(item, named) for item in value]
    # Roles, and the ids that pair a call with its result, must stay as they are.
    if not isinstance(value, str) or name in ("role", "type", "id", "tool_call_id"):
        return value
    return named.sub("[id]", _CONTACTS.sub("[masked]", value))


def _blocks(explanation: Explanation, hide: Callable[[Any], Any], *, with_text: bool) -> Iterator[str]:
    def rows(shown: list[Row]) -> Iterator[str]:
        for row in shown[:_MOST_ROWS]:
            at = f", {iso(row['created_at'])}" if row["created_at"] else ""
            yield f"{row['role'].capitalize()} {code(hide(row['id']))}{at}"
            yield from quoted([row["content"]])

    def quoted(texts: list[str]) -> Iterator[str]:
        for text in texts[:_MOST_ROWS] if with_text else ():
            yield block(text[:_MOST_CHARS] + "…" * (len(text) > _MOST_CHARS))

    def sentence(text: str) -> str:
        return prose(" ".join(hide(text).split()))

    def observation(each: Observation) -> Iterator[str]:
        yield f"### {sentence(each.title)} ({code(each.kind)}, {each.grade})"
        yield f"{sentence(each.summary)} **Cure:** {prose(each.cure)}"
        yield from rows(each.rows)
        yield from quoted([*(entry.content for entry in each.entries), *each.unstored])

    turn = explanation.turn
    yield f"# {sentence(explanation.headline)}"
    yield sentence(explanation.summary)
    owner = (f"{name.removesuffix('_id')} {code(hide(turn[name]))}" for name in _OWNER if turn[name] is not None)
    yield f"Verdict {code(explanation.verdict)}, for {', '.join(owner)}."
    yield from rows([turn, *filter(None, [explanation.reply])])
    for title, found in (("Causes", explanation.causes), ("What is wrong with the reply", explanation.symptoms)):
        if found:
            yield f"## {title}"
            yield from (text for each in found for text in observation(each))
    lists = {
        "The fact": [explanation.fact.summary] if explanation.fact else [],
        "What changed": [explanation.diff.summary] if explanation.diff else [],
        "Ruled out": list(explanation.ruled_out.values()),
        "Missing evidence": explanation.missing_evidence,
    }
    for title, lines in lists.items():
        if lines:
            yield f"## {title}\n\n" + "\n".join(f"- {sentence(line)}" for line in lines)
