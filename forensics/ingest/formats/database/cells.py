"""A database's values as text."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa

from forensics.ingest.formats.raw_table import ROW, RawTable, text_array


def distinct_names(names: Iterable[str]) -> list[str]:
    """A join may return two columns of one name. The later ones get a number."""
    taken = [ROW]
    for name in names:
        candidates = (f"{name}_{number}" if number > 1 else name for number in range(1, len(taken) + 2))
        taken.append(next(candidate for candidate in candidates if candidate not in taken))
    return taken[1:]


def text_column(values: Sequence[Any], name: str, table: RawTable) -> pa.Array:
    try:
        return pa.array(values, pa.string())
    except (pa.ArrowException, UnicodeEncodeError):
        return text_array(
            binary_text(value, name, table) if isinstance(value, bytes) else _text(value) for value in values
        )


def binary_text(value: bytes, column: str, table: RawTable) -> str:
    """Bytes are never unpickled or guessed at."""
    try:
        return value.decode()
    except UnicodeDecodeError:
        warning = f"{table.label}: column {column} holds bytes that are not UTF-8 text, shown as hexadecimal."
        if warning not in table.warnings:
            table.warnings.append(warning)
        return value.hex()


def _text(value: Any) -> str | None:
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, default=str)
    return None if value is None else str(value)
