"""Frames as CSV, JSON and Parquet, written batch by batch."""

import json
from collections.abc import Iterable, Mapping
from datetime import datetime
from itertools import chain
from typing import IO, Any

import polars as pl
import polars.selectors as cs

# What a spreadsheet takes for the start of a formula, also after leading blanks.
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_PLAIN_NUMBER = r"^-?[0-9]+(\.[0-9]+)?$"


def iso(moment: datetime) -> str:
    return moment.replace(tzinfo=None).isoformat() + "Z"


def with_iso_times(frame: pl.DataFrame) -> pl.DataFrame:
    """The same spelling as `iso`."""
    return frame.with_columns(cs.datetime().dt.to_string("%Y-%m-%dT%H:%M:%S%.6fZ").str.replace(r"\.0{6}Z$", "Z"))


def json_text(document: object) -> str:
    """ASCII only, so that no text can act on a terminal. Frames become lists of objects."""

    def plain(value: object) -> Any:
        if isinstance(value, pl.DataFrame):
            return value.to_dicts()
        if isinstance(value, datetime):
            return iso(value)
        raise TypeError(f"{type(value).__name__} has no JSON form")

    return json.dumps(document, default=plain, indent=2, allow_nan=False) + "\n"


def json_rows(frame: pl.DataFrame, nested: str | None = None) -> pl.Series:
    """Each row as an object. The column `nested` holds JSON text, which is written as the value that it spells."""
    item = pl.struct(pl.exclude(nested) if nested else pl.all()).struct.json_encode()
    if nested:
        value = pl.col(nested).fill_null("null")
        item = pl.concat_str(item.str.strip_suffix("}"), pl.lit(f',"{nested}":'), value, pl.lit("}"))
    return with_iso_times(frame).select(item).to_series()


def write_json_list(head: Mapping[str, object], name: str, batches: Iterable[pl.DataFrame], out: IO[bytes]) -> None:
    """The object `head`, and in it under `name` a list of any length, an item to a line."""
    write_json_rows(head, name, map(json_rows, batches), out)


def write_json_rows(head: Mapping[str, object], name: str, batches: Iterable[pl.Series], out: IO[bytes]) -> None:
    """As write_json_list, for what json_rows gave."""
    _write_list(head, name, (rows.str.join(",\n    ").cast(pl.Binary).item() for rows in batches if len(rows)), out)


def write_json_items(head: Mapping[str, object], name: str, items: Iterable[object], out: IO[bytes]) -> None:
    """As write_json_list, for items that fit no frame."""
    _write_list(head, name, (json.dumps(item, default=iso).encode() for item in items), out)


def _write_list(head: Mapping[str, object], name: str, parts: Iterable[bytes], out: IO[bytes]) -> None:
    out.write(json_text({**head, name: []}).removesuffix("]\n}\n").encode())
    for number, part in enumerate(parts):
        out.writelines((b",\n    " if number else b"\n    ", part))
    out.write(b"\n  ]\n}\n")


def write_csv(batches: Iterable[pl.DataFrame], out: IO[bytes]) -> None:
    """Lists are joined by spaces. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    for number, batch in enumerate(batches):
        flat = with_iso_times(batch).with_columns(cs.list().cast(pl.List(pl.String)).list.join(" "))
        safe = flat.with_columns(_as_text(cs.string()))
        safe.columns = pl.DataFrame({"name": safe.columns}).select(_as_text(pl.col("name"))).to_series().to_list()
        out.write(safe.write_csv(include_header=number == 0).encode())


def write_parquet(batches: Iterable[pl.DataFrame], out: IO[bytes], metadata: Mapping[str, str]) -> None:
    """One or more batches. Times are marked as UTC."""
    import pyarrow.parquet

    tables = (
        batch.with_columns(cs.datetime().dt.replace_time_zone("UTC")).to_arrow(compat_level=pl.CompatLevel.oldest())
        for batch in batches
    )
    first = next(tables)
    with pyarrow.parquet.ParquetWriter(out, first.schema.with_metadata(metadata), compression="zstd") as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def _as_text(cell: pl.Expr) -> pl.Expr:
    is_formula = cell.str.contains(_FORMULA) & ~cell.str.contains(_PLAIN_NUMBER)
    return pl.when(is_formula).then(cell.str.replace("^", "'")).otherwise(cell)
