"""One source's ledger entries, requests or retrievals as typed rows."""

from forensics.case.database import sql_text
from forensics.config.vocabulary import LEDGER_KIND_BY_NAME
from forensics.ingest.columns.mapping import Plan
from forensics.ingest.columns.staging import Staged, Value
from forensics.ingest.columns.times import read_time
from forensics.ingest.columns.values import read_count, read_flag, read_id, read_number, read_text, required
from forensics.ingest.fields.names import FIELDS, squashed
from forensics.ingest.options import LoadOptions
from forensics.ingest.store import snapshots
from forensics.ingest.store.row_counts import RowCounts, typed_rows

_FLAG_DEFAULTS = {"pinned": False, "selected": True, "may_be_truncated": False, "provider_history": False}
_TEXTS = ("content", "messages", "response", "system")
_UNCOUNTED = ("cachereadinputtokens", "cachecreationinputtokens")
# Columns that say how long a call took, and in what unit.
_MICROSECONDS = {
    f"{word}{unit}": size
    for word in ("duration", "latency", "elapsed", "responsetime")
    for unit, size in (("ms", 10**3), ("s", 10**6), ("sec", 10**6), ("seconds", 10**6))
}
_NO_TIME = "NULL::TIMESTAMP"


def side_rows(staged: Staged, plan: Plan, counts: RowCounts, options: LoadOptions) -> str:
    """A query of the table's fields, with `has_id`, `shares_row` and `seq`."""
    mapping = dict(plan.mapping)
    is_snapshot = "items" in mapping
    if is_snapshot:
        kind = _kind(staged, plan)
        kinds = {column: sql_text(name) for column, name in plan.lists.items()} or {mapping["items"]: kind.sql}
        staged = snapshots.unpack_lists(staged, kinds, [_written_at(staged, mapping, options), kind], counts)
        mapping |= {"content": snapshots.ITEM_TEXT, "message_id": snapshots.ITEM_MESSAGE}
        mapping.setdefault("delivered_at", snapshots.ITEM_DELIVERY)

    names = [name for name in FIELDS[plan.table] if name not in ("created_at", "time_of_day", "kind", "items")]
    fields = {name: _field(staged, name, mapping.get(name), options) for name in {"id", *names}}
    fields = {"created_at": _written_at(staged, mapping, options)} | dict(sorted(fields.items()))
    exported = fields["id"].sql
    row_id = f"coalesce({exported}, {staged.source_row}::VARCHAR)"
    if plan.table == "ledger":
        fields["kind"] = Value(staged.cell(snapshots.ITEM_KIND)) if is_snapshot else _kind(staged, plan)
        fields["content"] = Value(f"coalesce({fields['content'].sql}, '')")
        fields["listed_at"] = Value(_NO_TIME)
    if is_snapshot:
        own_time = read_time(staged, snapshots.ITEM_TIME, options, may_be_empty=True)
        fields["listed_at"], fields["created_at"] = fields["created_at"], own_time or Value(_NO_TIME)
        row_id = f"coalesce({staged.cell(snapshots.ITEM_ID)}, {row_id} || ':' || {staged.cell(snapshots.ITEM_NUMBER)})"
    columns = {name: value.sql for name, value in fields.items()}
    columns |= {"id": row_id, "has_id": f"{exported} IS NOT NULL", "shares_row": str(is_snapshot)}
    if plan.table == "requests":
        columns |= _request_columns(staged, plan, columns)
    return typed_rows(staged, columns, counts.drop_faulty(staged, fields.values(), are_items=is_snapshot))


def _request_columns(staged: Staged, plan: Plan, columns: dict[str, str]) -> dict[str, str]:
    """What parse_requests needs beside the fields."""
    body = plan.mapping["messages"]
    outer, dot, key = body.rpartition(".")
    prefix = f"{body}." if any(name.startswith(f"{body}.") for name in staged.columns) else outer + dot
    # These may be what the user said, as bare text. In a column of its own, what looks like JSON is meant as JSON.
    body_key = sql_text(key if key in ("input", "prompt", "contents") else "messages")
    if not dot:
        body_key = f"if(regexp_matches({columns['messages']}, '^\\s*[\\[{{]'), 'messages', {body_key})"
    # The provider's conversation may have been taken as the log's own, and is still part of what was sent.
    held = [name for name in plan.mapping.values() if name.endswith("conversation.id")]
    found = {"body_key": body_key, "body_prefix": sql_text(prefix), "extras": staged.as_json(plan.unmapped + held)}
    replies = staged.sample().get(plan.mapping.get("response", ""), ())
    # Beside each reply, a router and a guard may both answer in JSON.
    found["has_bare_replies"] = str(
        4 * sum(not reply.lstrip().startswith(("{", "[")) for reply in replies) > len(replies)
    )
    for name in plan.unmapped:
        if unit := _MICROSECONDS.get(squashed(name.rpartition(".")[2])):
            lasted = f"to_microseconds(try_cast(try_cast({staged.cell(name)} AS DOUBLE) * {unit} AS UINT32))"
            found["ended_at"] = f"coalesce({columns['ended_at']}, {columns['created_at']} + {lasted})"
    if squashed(plan.mapping.get("input_tokens", "")).endswith("inputtokens"):  # Anthropic's count leaves out its cache
        uncounted = [name for name in staged.columns if squashed(name).endswith(_UNCOUNTED)]
        counts = [f"coalesce({read_count(staged.cell(name))}, 0)" for name in uncounted]
        found["input_tokens"] = " + ".join([columns["input_tokens"], *counts])
    return found


def _written_at(staged: Staged, mapping: dict[str, str], options: LoadOptions) -> Value:
    column = mapping["created_at"]
    time = read_time(staged, column, options, mapping.get("time_of_day"))
    # Some recordings of requests have only their order.
    return time or (Value(_NO_TIME) if staged.raw.product else required(staged, column, _NO_TIME))


def _field(staged: Staged, name: str, column: str | None, options: LoadOptions) -> Value:
    if name in _FLAG_DEFAULTS:
        return read_flag(staged, column, default=_FLAG_DEFAULTS[name]) if column else Value(str(_FLAG_DEFAULTS[name]))
    if name in ("delivered_at", "recency_at"):
        return (read_time(staged, column, options, may_be_empty=True) if column else None) or Value(_NO_TIME)
    if name == "ended_at":  # a request is sound without it
        time = read_time(staged, column, options, may_be_empty=True) if column else None
        return Value(time.sql if time else _NO_TIME)
    if name == "unseen":
        return Value(f"try_cast(try_cast({staged.cell(column) if column else 'NULL'} AS JSON) AS VARCHAR[])")
    if name == "score":
        return read_number(staged, column) if column else Value("NULL::DOUBLE")
    # A value that is no count or flag only leaves the field empty: the request itself is sound.
    if name.endswith("_tokens"):
        return Value(read_count(staged.cell(column) if column else "NULL"))
    if name == "cache_hit":
        return Value(read_flag(staged, column, default=None).sql if column else "NULL::BOOLEAN")
    if column is None:
        return Value("NULL::VARCHAR")
    if name == "memory_id":
        return required(staged, column, read_id(staged, column))
    return Value(read_text(staged, column) if name in _TEXTS else read_id(staged, column))


def _kind(staged: Staged, plan: Plan) -> Value:
    implied = sql_text(plan.implied_kind) if plan.implied_kind else "NULL::VARCHAR"
    if (column := plan.mapping.get("kind")) is None:
        return Value(implied)
    written = read_id(staged, column)
    known = LEDGER_KIND_BY_NAME | {kind: kind for kind in LEDGER_KIND_BY_NAME.values()}
    by_word = {squashed(name): kind for name, kind in known.items()}
    cases = [
        f"WHEN {sql_text(value)} THEN '{kind}'"
        for (value,) in staged.select(f"DISTINCT {written}", f"WHERE length({written}) < 40 ORDER BY 1 LIMIT 10000")
        if "\0" not in value and (kind := by_word.get(squashed(value), value)) != value
    ]
    kind = staged.derive(f"CASE {written} {' '.join(cases)} ELSE {written} END") if cases else written
    return required(staged, column, f"coalesce({kind}, {implied})")
