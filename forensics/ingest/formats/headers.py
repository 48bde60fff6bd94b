"""Finding the row of column names below any title rows."""

from collections import Counter
from collections.abc import Sequence

from forensics.ingest.fields.names import known_names
from forensics.ingest.formats.raw_table import ROW
from forensics.ingest.options import LoadOptions

SEARCHED_ROWS = 50


def header_score(cells: list[str], options: LoadOptions) -> int:
    mapped = {column.strip().casefold() for column in options.mapping.values()} - {""}
    return max(known_names(cells), len(mapped.intersection(cell.strip().casefold() for cell in cells)))


def find_header(rows: Sequence[list[str]], options: LoadOptions) -> int:
    """The first full row that reads as column names, or failing that the first full row."""
    rows = rows[:SEARCHED_ROWS]
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    usual = next((width for width, _ in Counter(filled).most_common() if width > 1), 1)
    full = [index for index, width in enumerate(filled) if width > 1 and width * 2 >= usual]
    scores = {index: header_score(rows[index], options) for index in full}
    # A title row or a message may hold a word such as "user", so one known name proves nothing.
    for needed in (3, 2):
        for index in full:
            if scores[index] >= needed and not _has_values(rows[index]):
                return index
    return next((index for index in full if filled[index] >= usual), full[0] if full else 0)


def column_names(cells: list[str]) -> list[str]:
    """Trimmed, and made distinct."""
    names: dict[str, None] = {}
    for number, cell in enumerate(cells, 1):
        name = base = " ".join(cell.replace("\ufeff", "").replace("\0", "").split()) or f"column {number}"
        while name in names or name == ROW:
            name = base = f"{base} ({number})"
        names[name] = None
    return list(names)


def sql_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _has_values(cells: list[str]) -> bool:
    return sum(cell.strip()[:1].isdigit() for cell in cells) > known_names(cells) // 2
