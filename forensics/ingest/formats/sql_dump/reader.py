"""Plain SQL dumps, as mysqldump, phpMyAdmin, pg_dump and sqlite3 write them. They are parsed and never executed."""

import re
from collections.abc import Iterator

from forensics.config.errors import ForensicsError
from forensics.ingest.formats.raw_table import LoadContext, Origin, RawTable
from forensics.ingest.formats.sql_dump.foreign_keys import foreign_key
from forensics.ingest.formats.sql_dump.literals import NotLiteralError, literal
from forensics.ingest.formats.sql_dump.spooled_table import DumpedTable
from forensics.ingest.formats.sql_dump.tokens import Token, Tokens
from forensics.ingest.formats.text_window import TextFile

# Whichever comes first decides, since a message may quote any of them.
_DIALECT = re.compile(
    r"(?P<mysql>MySQL dump|MariaDB dump|phpMyAdmin|/\*M?!\d|`|ENGINE ?=)"
    r"|(?P<standard>PostgreSQL database|PRAGMA |BEGIN TRANSACTION|\nCOPY |(?:TABLE|INTO)\s+\")"
    r"|(?P<unknown>VALUES)"
)
_HAS_LAST_LINE = re.compile("-- (MySQL|MariaDB|PostgreSQL database) dump")
_ROW_SECURITY = re.compile("^SET row_security = on;", re.MULTILINE)
_NOT_COLUMNS = {"PRIMARY", "UNIQUE", "CONSTRAINT", "FOREIGN", "CHECK", "FULLTEXT", "SPATIAL", "EXCLUDE"}
_TIME_ZONE = re.compile(r"SET\W+time_zone\W+?([-+]\d\d:\d\d)", re.IGNORECASE)
_REST_OF_LINE = re.compile(r"[^\n]*+\n?")
_END_OF_COPY = re.compile(r"^\\\.\r?$", re.MULTILINE)


def read_dump(file: TextFile, origin: Origin, context: LoadContext) -> list[RawTable]:
    """Every table that has rows."""
    dialect = _DIALECT.search(file.start)
    kind = dialect.lastgroup if dialect else "unknown"
    # Line ends inside strings are text, unless the file has no other kind than the old Mac's.
    with file.window(newline="" if "\n" in file.start else None) as window:
        tokens = Tokens(window, mysql=kind == "mysql")
        dump = _Dump(tokens, origin, context, dialect_known=kind != "unknown")
        tables = dump.read()
    if not tables:
        raise ForensicsError(f"{origin.name} holds no INSERT or COPY rows. Dump the data as well as the schema.")
    for table in tables:
        if dump.in_transaction or (_HAS_LAST_LINE.search(file.start[:1000]) and not tokens.says_complete):
            table.warnings.append(f"{origin.name} lacks the line that ends a finished dump, so rows may be missing.")
        if _ROW_SECURITY.search(file.start[:3000]):
            table.warnings.append(f"{origin.name} was dumped under row-level security, which may hide rows.")
    return tables


class _Dump:
    def __init__(self, tokens: Tokens, origin: Origin, context: LoadContext, dialect_known: bool) -> None:
        self._tokens, self._origin, self._context, self._dialect_known = tokens, origin, context, dialect_known
        self._tables: dict[str, DumpedTable] = {}
        self._filling: DumpedTable | None = None
        self._database: str | None = None
        self._offset: str | None = None
        self.in_transaction = False

    def read(self) -> list[RawTable]:
        tokens = self._tokens
        while tokens.peek().kind != "end":
            while tokens.comments_seen:
                self._note_setting(tokens.comments_seen.pop(0))
            if tokens.accept("CREATE"):
                self._create()
            elif tokens.accept("INSERT", "REPLACE"):
                self._insert()
            elif tokens.accept("COPY"):
                self._copy()
            elif tokens.accept("ALTER"):
                self._alter()
            elif tokens.accept("BEGIN", "START"):
                self.in_transaction = True
            elif tokens.accept("COMMIT", "END"):
                self.in_transaction = False
            elif tokens.accept("USE"):
                self._database = tokens.next().text
            elif tokens.accept("DELIMITER"):
                self._skip_routines()
            elif tokens.accept("SET"):
                self._note_setting("SET " + " ".join(token.text for token in tokens.until()))
            else:
                self._skip_statement()
        self._fill(None)
        database = {name: table.reopen for name, table in self._tables.items() if table.row_count}
        for table in self._tables.values():
            table.raw.database = database
        return [table.reopen() for table in self._tables.values() if table.row_count]

    def _skip_statement(self) -> None:
        tokens = self._tokens
        while not tokens.accept(";") and (token := tokens.next()).kind != "end":
            # Stray text above the first statement, such as a warning from mysqldump, must not swallow the rows.
            if token.kind == "word" and token.text.upper() == "INSERT" and tokens.peek().text.upper() == "INTO":
                raise tokens.unexpected("a semicolon before this INSERT")

    def _skip_routines(self) -> None:
        """Triggers and procedures hold INSERTs that are no rows."""
        tokens = self._tokens
        if (rest := tokens.window.take(_REST_OF_LINE)) and rest[0].strip() != ";":
            while not tokens.accept("DELIMITER"):
                if tokens.next().kind == "end":
                    raise tokens.unexpected("DELIMITER")

    def _note_setting(self, statement: str) -> None:
        if zone := _TIME_ZONE.search(statement):
            self._offset = zone[1]

    def _create(self) -> None:
        tokens = self._tokens
        while tokens.accept("OR", "REPLACE", "UNLOGGED", "TEMP", "TEMPORARY"):
            pass
        if not tokens.accept("TABLE"):
            return self._skip_definition()
        while tokens.accept("IF", "NOT", "EXISTS"):
            pass
        table = self._table()
        table.types.clear()
        while tokens.accept("(", ","):
            definition = list(tokens.until(",", ")"))
            if _defines_column(definition, tokens.mysql):
                table.types[definition[0].text] = definition[1].text.lower() if definition[1:] else ""
            self._note_foreign_key(table, definition)
        tokens.accept(")")
        # People paste a table's definition and its rows together, without the semicolon.
        while tokens.peek().kind != "end" and tokens.peek().text.upper() not in (";", "INSERT"):
            tokens.next()
        return None

    def _skip_definition(self) -> None:
        """A trigger or a routine has statements of its own between BEGIN and END, and a rule has them in brackets."""
        tokens = self._tokens
        is_rule = tokens.accept("RULE")
        has_body = tokens.accept("TRIGGER", "PROCEDURE", "FUNCTION")
        words = [text.upper() for kind, text in tokens.until() if kind in ("word", "mark")]
        if has_body and "BEGIN" in words and words[-2:] != ["ATOMIC", "END"]:
            while tokens.accept(";") and not tokens.accept("END"):
                list(tokens.until())
        while is_rule and words.count("(") > words.count(")") and tokens.accept(";"):
            words += [text for kind, text in tokens.until() if kind == "mark"]

    def _alter(self) -> None:
        tokens = self._tokens
        if tokens.accept("TABLE"):
            while tokens.accept("ONLY", "IF", "EXISTS"):
                pass
            table = self._table()
            while tokens.accept("ADD"):
                tokens.accept("COLUMN")
                self._note_foreign_key(table, list(tokens.until(",")))
                tokens.accept(",")
        self._skip_statement()

    def _note_foreign_key(self, table: DumpedTable, definition: list[Token]) -> None:
        if declared := foreign_key(definition):
            column, other, key = declared
            table.raw.foreign_keys[column] = (self._full_name(other), key)

    def _table(self) -> DumpedTable:
        parts = [self._name()]
        while self._tokens.accept("."):
            parts.append(self._name())
        name = self._full_name(parts)
        if name not in self._tables:
            self._tables[name] = DumpedTable(name, self._origin, self._context.scratch)
        return self._tables[name]

    def _full_name(self, parts: list[str]) -> str:
        schema = parts[-2] if parts[1:] else self._database
        return parts[-1] if schema in (None, "public", "main") else f"{schema}.{parts[-1]}"

    def _name(self) -> str:
        if self._tokens.peek().kind not in ("word", "name", "string"):
            raise self._tokens.unexpected("a name")
        return self._tokens.next().text.encode(errors="backslashreplace").decode()

    def _columns(self, table: DumpedTable) -> list[str]:
        if not self._tokens.accept("("):
            return list(table.types)
        columns = [self._name()]
        while self._tokens.accept(","):
            columns.append(self._name())
        if not self._tokens.accept(")"):
            raise self._tokens.unexpected("a closing bracket")
        return columns

    def _fill(self, table: DumpedTable | None) -> None:
        """Only one table at a time holds rows in memory."""
        if self._filling and self._filling is not table:
            self._filling.flush()
        self._filling = table

    def _insert(self) -> None:
        tokens = self._tokens
        while tokens.accept("LOW_PRIORITY", "DELAYED", "IGNORE", "OR", "REPLACE", "INTO"):
            pass
        table = self._table()
        columns = self._columns(table)
        while tokens.accept("OVERRIDING", "SYSTEM") or (tokens.peek().text == "VALUE" and tokens.accept("VALUE")):
            pass
        if tokens.accept("DEFAULT", "SELECT"):
            return self._skip_statement()
        tokens.accept("VALUES")
        self._fill(table)
        table.expect(columns, self._offset if tokens.mysql else None, warn_of_backslashes=not self._dialect_known)
        while True:
            self._row(table)
            if not tokens.accept(","):
                break
        if tokens.accept("ON", "AS", "RETURNING"):
            return self._skip_statement()
        if not tokens.accept(";") and tokens.peek().text.upper() != "INSERT":
            raise tokens.unexpected("a comma or a semicolon")
        return None

    def _row(self, table: DumpedTable) -> None:
        tokens = self._tokens
        if (plain := tokens.plain_row()) is not None:
            return table.add(plain, tokens.window)
        if not tokens.accept("("):
            raise tokens.unexpected("a row in brackets")
        cells = [list(tokens.until(",", ")"))]
        while tokens.accept(","):
            cells.append(list(tokens.until(",", ")")))
        if not tokens.accept(")"):
            raise tokens.unexpected("a closing bracket")
        try:
            return table.add([literal(cell) for cell in cells], tokens.window)
        except NotLiteralError:
            written = [" ".join(token.text for token in cell) for cell in cells]
            return table.reject("a value is an expression, and a dump is never executed", written, tokens.window)

    def _copy(self) -> None:
        tokens = self._tokens
        table = self._table()
        columns = self._columns(table)
        if not (tokens.accept("FROM") and tokens.accept("STDIN") and tokens.accept(";")):
            raise tokens.unexpected("FROM stdin;")
        self._fill(table)
        table.expect(columns, None, warn_of_backslashes=False)
        tokens.window.take(_REST_OF_LINE)
        for block in self._copy_blocks():
            table.add_copy_block(block)

    def _copy_blocks(self) -> Iterator[str]:
        window = self._tokens.window
        while True:
            whole_lines = len(window.text) if window.ended else max(window.text.rfind("\n") + 1, window.position)
            end = _END_OF_COPY.search(window.text, window.position, whole_lines)
            if not end and window.ended:
                raise ForensicsError(f"{window.place()}: the dump ends in the middle of a table. Export it again.")
            if block := window.text[window.position : end.start() if end else whole_lines]:
                yield block
            window.position = end.end() if end else whole_lines
            if end:
                return
            window.extend()


def _defines_column(definition: list[Token], mysql: bool) -> bool:
    if not definition or definition[0].kind != "word":
        return bool(definition)
    return definition[0].text.upper() not in (_NOT_COLUMNS | {"KEY", "INDEX", "PERIOD"} if mysql else _NOT_COLUMNS)
