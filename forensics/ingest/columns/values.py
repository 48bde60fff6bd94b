"""Ids, text, flags and numbers from columns of text. A clean column is passed on untouched, which costs nothing."""

from collections.abc import Iterable

from forensics.case.database import sql_text
from forensics.ingest.columns.staging import Staged, Value
from forensics.ingest.fields.names import NO, YES
from forensics.ingest.formats.raw_table import NULL_MARKS

_SPACE = r"[\s\x{a0}\x{202f}\x{3000}\x{200b}\x{feff}]"


def sql_list(values: Iterable[str]) -> str:
    return f"({', '.join(map(sql_text, values))})"


def present(cell: str) -> str:
    """The cell without spaces around it, or null if it is empty or spells null."""
    marks = rf"^{_SPACE}*(NULL|null|\\N){_SPACE}*$"
    return f"nullif(regexp_replace({cell}, '{marks}|^{_SPACE}+|{_SPACE}+$', '', 'g'), '')"


def fault_reason(column: str, cell: str, complaint: str) -> str:
    """SQL for a reason such as: role is 'moderator', which is no known role."""
    quoted = f"' is ''' || left({present(cell)}, 60) || ''', ' || {sql_text(complaint)}"
    return f"{sql_text(column)} || coalesce({quoted}, ' is empty')"


def read_id(staged: Staged, column: str) -> str:
    """SQL for an id or a word as exported, less surrounding spaces and a spreadsheet's `.0`."""
    cell = staged.cell(column)
    # Comparisons are far cheaper than a pattern, and every space sorts before '!' or after '~'.
    untidy = (
        f"{cell} NOT BETWEEN '!' AND '~' OR {cell}[-1] NOT BETWEEN '!' AND '~' OR {cell} IN {sql_list(NULL_MARKS)} "
        f"OR contains({cell}, '.0') OR contains({cell}, '+')"
    )
    if not staged.has(untidy):
        return cell
    is_rounded = rf"contains({cell}, '+') AND regexp_full_match({cell}, '[0-9][.,][0-9]+[eE]\+[0-9]+')"
    for (rounded,) in staged.select(cell, f"WHERE {is_rounded} LIMIT 1"):
        staged.warn(
            f"a spreadsheet has rounded ids in {column!r}, such as {rounded}, so different ids may now look alike. "
            "Export the data again without opening it in a spreadsheet."
        )
    return staged.derive(rf"if({untidy}, regexp_replace({present(cell)}, '^(-?[0-9]+)\.0+$', '\1'), {cell})")


def required(staged: Staged, column: str, sql: str) -> Value:
    is_empty = f"{sql} IS NULL"
    return Value(sql, ((is_empty, sql_text(f"{column} is empty")),) if staged.has(is_empty) else ())


def read_text(staged: Staged, column: str) -> str:
    """Text exactly as it is. Someone may well type NULL, so that is empty only in a file that writes nulls so."""
    cell = staged.cell(column)
    if not staged.raw.spells_nulls:
        return cell
    marks = [mark for (mark,) in staged.select(f"DISTINCT {cell}", rf"WHERE {cell} = 'NULL' OR {cell} = '\N'")]
    others = [f"{staged.cell(other)} = 'NULL'" for other in staged.columns if other != column]
    if "NULL" in marks and not staged.has(" OR ".join(others) or "false"):
        marks.remove("NULL")
        staged.warn(f"{column!r} holds the word NULL, which is kept as text since no other column uses it.")
    return f"CASE WHEN {cell} NOT IN {sql_list(marks)} THEN {cell} END" if marks else cell


def read_flag(staged: Staged, column: str, *, default: bool | None) -> Value:
    word = read_id(staged, column)
    cases = f"WHEN lower({word}) IN {sql_list(YES)} THEN true WHEN lower({word}) IN {sql_list(NO)} THEN false"
    flag = staged.derive(
        f"CASE WHEN {word} IS NULL THEN {'NULL' if default is None else default} {cases} END", "BOOLEAN"
    )
    return Value(flag, ((f"{flag} IS NULL", fault_reason(column, word, "which is neither true nor false")),))


def read_count(cell: str) -> str:
    return f"try_cast({cell} AS UINTEGER)::BIGINT"


def read_number(staged: Staged, column: str) -> Value:
    text = read_id(staged, column)
    number = staged.derive(f"try_cast(replace({text}, ',', '.') AS DOUBLE)", "DOUBLE")
    fault = (f"{text} IS NOT NULL AND {number} IS NULL", fault_reason(column, text, "which is not a number"))
    return Value(f"CASE WHEN isfinite({number}) THEN {number} END", (fault,))
