"""Normalised data: a message takes its user, and what else is known of it, from the tables that its keys lead to."""

import re
import uuid
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

from forensics.config.errors import ForensicsError
from forensics.ingest.columns.mapping import Plan, plan_table
from forensics.ingest.columns.staging import Staged, stage
from forensics.ingest.columns.values import read_id
from forensics.ingest.fields.names import squashed
from forensics.ingest.fields.tables import find_column, message_columns
from forensics.ingest.formats.raw_table import LoadContext, RawTable
from forensics.ingest.relations import Kind, Relation, find_relation, key_column, table_name

_SECRET = re.compile("password|passwd|secret|token$|apikey|hash|salt|credential|cookie")
# Of a user, only what may explain who is affected is copied into the case: not who they are.
_ABOUT_USER = re.compile(
    "(plan|tier|locale|lang|language|country|region|cohort|variant|experiment|version|model)(id)?$"
)


def follow_keys(staged: Staged, plan: Plan, files: list[Staged], context: LoadContext) -> tuple[Plan, list[Staged]]:
    """The plan with what the joins add to it, and the tables that served. `files` are sources that fit no plan."""
    options = context.options
    others: dict[str, Callable[[], Staged]] = {table_name(file.raw): partial(_same, file) for file in files}
    others |= {name: cache(partial(_staged, reopen, context)) for name, reopen in staged.raw.database.items()}
    joiner = _Joiner(staged, others, context)
    joiner.follow(plan.mapping)
    if not joiner.used:
        return plan, []
    # A joined column such as conversations.created_at is never taken for the message's own.
    chosen = [column for wanted in options.mapping.values() if (column := find_column(wanted, staged.columns))]
    columns = list(dict.fromkeys([*joiner.own_columns, *joiner.mapping.values(), *chosen]))
    raw = replace(staged.raw, columns=columns, mapping=staged.raw.mapping | joiner.mapping)
    joined = plan_table(raw, "messages", staged.sample(), options) or plan
    return replace(
        joined, unmapped=[name for name in staged.columns if name not in joined.mapping.values()]
    ), joiner.used


def has_chosen_key(staged: Staged, context: LoadContext) -> bool:
    """Its role or text may then be in another table, as with --join role_id=roles.id --map role=roles.name."""
    return any(find_column(column, staged.columns) for column, target in context.options.joins.items() if target)


class _Joiner:
    def __init__(self, messages: Staged, others: dict[str, Callable[[], Staged]], context: LoadContext) -> None:
        self._messages, self._others, self._options = messages, others, context.options
        self.own_columns = list(messages.columns)
        self.mapping: dict[str, str] = {}
        self.used: list[Staged] = []

    def follow(self, mapping: dict[str, str]) -> None:
        own = self._messages.raw
        # With no user column, the plan has the conversation stand for the user.
        named = message_columns(self.own_columns, self._options).get("user_id")
        has_user = bool(named and named == mapping.get("user_id"))
        relation = self._relation(own, self.own_columns, "", "conversation")
        if relation and (conversations := self._join(relation, "conversation")):
            prefix = _prefix(relation.table)
            owner = self._relation(conversations.raw, conversations.columns, prefix, "user")
            fields = message_columns(conversations.columns, replace(self._options, mapping={}))
            user = owner.column if owner else "user_id" in fields and prefix + fields["user_id"]
            if user and not has_user and self._messages.has(f"{self._messages.cell(user)} IS NOT NULL"):
                self.mapping = {"user_id": user, "conversation_id": relation.column}
                if owner:
                    self._join(owner, "user")
                self._find_tenant(mapping)
        if not self.mapping and (relation := self._relation(own, self.own_columns, "", "user")):
            if has_user and relation.column == named:
                self._join(relation, "user")
            elif not has_user and not mapping.get("user_id") and self._join(relation, "user"):
                self.mapping = {"user_id": relation.column}
        for wanted in self._options.joins:
            column = find_column(wanted, self._messages.columns)
            if column and column not in own.joins and (relation := self._chosen(column)):
                self._join(relation, None)

    def _find_tenant(self, mapping: dict[str, str]) -> None:
        joined = [column for column in self._messages.columns if column not in self.own_columns]
        tenant = message_columns(joined, replace(self._options, mapping={})).get("tenant_id")
        if tenant and "tenant_id" not in mapping:
            self.mapping["tenant_id"] = tenant

    def _relation(self, raw: RawTable, columns: list[str], prefix: str, kind: Kind) -> Relation | None:
        """As declared or evident, unless the person has said otherwise of that column."""
        chosen = {name: self._chosen(prefix + name) for name in columns if self._choice(prefix + name) is not None}
        keys = {name: (relation.table, relation.key) for name, relation in chosen.items() if relation}
        open_columns = [name for name in columns if chosen.get(name, True) and not _SECRET.search(squashed(name))]
        found = find_relation(replace(raw, foreign_keys=raw.foreign_keys | keys), open_columns, kind, self._others)
        return found and found._replace(column=prefix + found.column)

    def _choice(self, column: str) -> str | None:
        return next((to for name, to in self._options.joins.items() if squashed(name) == squashed(column)), None)

    def _chosen(self, column: str) -> Relation | None:
        if not (target := self._choice(column)):
            return None
        name, _, key = target.rpartition(".")
        table = find_column(name.removeprefix("public."), list(self._others))
        if not table or not find_column(key, self._others[table]().columns):
            choices = self._others[table]().columns if table else list(self._others)
            raise ForensicsError(
                f"--join {column}={target}: there is no such {'column' if table else 'table'}. "
                f"Write COLUMN=TABLE.KEY, choosing from {', '.join(map(repr, choices[:30])) or 'the files given'}."
            )
        return Relation(column, table, key, True)

    def _join(self, relation: Relation, kind: Kind | None) -> Staged | None:
        """Add the other table's columns. No message is lost or doubled by it."""
        messages, db = self._messages, self._messages.db
        try:
            other = self._others[relation.table]()
        except ForensicsError as error:
            messages.warn(f"{relation.column} was not followed to {relation.table}. {error}")
            return None
        if not (key := key_column(relation, other.columns)):
            return None
        target = f"{relation.table}.{key}"
        kept = [name for name in other.columns if name != key and self._is_kept(relation.table, name, kind)]
        cells = "".join(f", {other.cell(name)} AS v{index}" for index, name in enumerate(kept))
        rows = f"(SELECT DISTINCT {read_id(other, key)} AS key {cells} FROM {other.name} r WHERE key IS NOT NULL)"
        own = read_id(messages, relation.column)
        [(filled, matched)] = messages.select(f"count({own}), count(*) FILTER ({own} IN (SELECT key FROM {rows}))")
        if not matched and not relation.is_declared:
            if filled:
                messages.warn(f"no {relation.column} is found in {target}, so they were not joined. See --join.")
            return None
        for (twice,) in db.rows(f"SELECT min(key) FROM (SELECT key FROM {rows} GROUP BY key HAVING count(*) > 1)"):
            if twice is not None:
                messages.warn(f"{target} has {twice[:60]!r} in rows that differ, so it was not joined. See --join.")
                return None
        if matched < filled:
            messages.warn(f"{filled - matched:,} of its rows have a {relation.column} that is not in {target}.")
        if lost := other.raw.rejected:
            messages.warn(f"{other.raw.label} was joined without its unreadable rows, the first at {min(lost).place}.")
        self._add_columns([_prefix(relation.table) + name for name in kept], rows, own)
        messages.raw.joins[relation.column] = target
        self.used.append(other)
        return other

    def _add_columns(self, names: list[str], rows: str, key: str) -> None:
        messages, settings = self._messages, []
        for index, name in enumerate(names):
            if name not in messages.columns:
                messages.db.rows(f"ALTER TABLE {messages.name} ADD COLUMN c{len(messages.columns)} VARCHAR")
                settings.append(f"c{len(messages.columns)} = other.v{index}")
                messages.columns.append(name)
        messages.raw.columns = list(messages.columns)
        if settings:
            update = f"UPDATE {messages.name} r SET {', '.join(settings)} FROM {rows} other WHERE other.key = {key}"
            messages.db.rows(update)

    def _is_kept(self, table: str, column: str, kind: Kind | None) -> bool:
        if find_column(_prefix(table) + column, [*self._options.mapping.values(), *self._options.joins]):
            return True
        if kind == "user":
            is_tenant = "tenant_id" in message_columns([column], replace(self._options, mapping={}))
            return is_tenant or bool(_ABOUT_USER.search(squashed(column)))
        return not _SECRET.search(squashed(column))


def _prefix(table: str) -> str:
    return f"{table.rpartition('.')[2]}."


def _same(staged: Staged) -> Staged:
    return staged


def _staged(reopen: Callable[[], RawTable], context: LoadContext) -> Staged:
    return stage(context.db, reopen(), f"joined_{uuid.uuid4().hex}")
