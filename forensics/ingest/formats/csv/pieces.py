"""A large file as a run of small ones.

DuckDB's serial reader holds every cell that has a quote in it until its file ends, which may be more than memory does.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from forensics.ingest.formats.csv.grammar import ends_inside_quotes

_BLOCK_BYTES = 2**20


def copy_pieces(path: Path, separator: str, top_lines: int, target: Path, piece_bytes: int) -> Iterator[float]:
    """Makes `target` each piece in turn, below the file's first lines, and gives the share of the file before it."""
    size = path.stat().st_size
    with path.open("rb") as whole:
        top = b"".join(whole.readline() for _ in range(top_lines))
        while whole.peek(1):
            start = whole.tell()
            try:
                with target.open("wb") as piece:
                    piece.write(top)
                    while (left := start + piece_bytes - whole.tell()) > 0:
                        if not piece.write(whole.read(min(left, _BLOCK_BYTES))):
                            break
                    _copy_lines(whole, piece, is_quoted=False)
                    while ends_inside_quotes(target, separator) and whole.peek(1):
                        _copy_lines(whole, piece, is_quoted=True)
                yield start / size
            finally:
                target.unlink(missing_ok=True)


def _copy_lines(whole: BinaryIO, piece: BinaryIO, *, is_quoted: bool) -> None:
    """To the end of this line, or within a cell, of the first line with a quote that may close it."""
    while line := whole.readline(_BLOCK_BYTES):
        piece.write(line)
        is_quoted = is_quoted and b'"' not in line.replace(b'""', b"")
        if line.endswith(b"\n") and not is_quoted:
            break
    piece.flush()
