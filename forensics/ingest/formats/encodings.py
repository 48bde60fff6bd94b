"""Which encoding a text file is in."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path

from forensics.config.errors import ForensicsError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_OTHER_SCRIPTS = ["cp1251", "cp1253", "cp1255", "cp1256", "cp932", "gb18030", "big5", "cp949", "euc_jp", "koi8_r"]
_EVIDENCE_BYTES = 200_000
UTF8 = "utf-8-sig"


def named_encoding(name: str) -> str:
    try:
        b"".decode(name)
        "a".encode(name)
    except (LookupError, ValueError):
        raise ForensicsError(f"{name!r} is not an encoding. Give one such as utf-8, cp1252 or shift_jis.") from None
    return UTF8 if codecs.lookup(name).name == "utf-8" else name


def marked_encoding(start: bytes) -> str | None:
    """The encoding that a file's first bytes give away."""
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    even, odd = start[0:40:2], start[1:40:2]
    if len(odd) >= 4 and not any(odd) and all(even):
        return "utf-16-le"
    if len(odd) >= 4 and not any(even) and all(odd):
        return "utf-16-be"
    return None


def guess_encoding(path: Path) -> str:
    """From the lines that are not ASCII. Damaged UTF-8 is still UTF-8, and only its damaged rows are lost."""
    valid, invalid = 0, bytearray()
    invalid_lines = 0
    for line in _lines_beyond_ascii(path):
        try:
            line.decode()
            valid += 1
        except UnicodeDecodeError:
            invalid_lines += 1
            invalid += line[:_EVIDENCE_BYTES]
        if len(invalid) > _EVIDENCE_BYTES or valid > 1000 + invalid_lines:
            break
    if valid >= invalid_lines:
        return UTF8
    # Western text has an accent here and there; other scripts have whole words of such bytes.
    runs = re.findall(rb"[\x80-\xff]+", invalid)
    if sum(len(run) for run in runs if len(run) > 2) * 2 > sum(map(len, runs)):
        # Short Japanese text is also valid Korean or Chinese, but only Japanese is so full of kana.
        if len(re.findall("[ぁ-ん]", invalid.decode("cp932", "replace"))) * 8 > sum(map(len, runs)):
            return "cp932"
        from charset_normalizer import from_bytes

        if best := from_bytes(bytes(invalid), cp_isolation=_OTHER_SCRIPTS).best():
            return best.encoding
    # Old Mac files keep their accented letters where Windows has rare signs or nothing.
    mac_letters = len(re.findall(rb"[a-z][\x81\x87-\x89\x8a\x8d-\x90\x9d\x9f]|[a-z][\x8e\x9a][a-z]", invalid))
    return "mac_roman" if mac_letters > len(re.findall(rb"[\xdf-\xfc]", invalid)) else "cp1252"


def guess_warning(name: str, encoding: str) -> str:
    return (
        f"{name} is not UTF-8, and was read as {encoding}. "
        "If its letters look wrong, name the encoding with --encoding."
    )


def _lines_beyond_ascii(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while block := file.read(2**20) + file.readline(2**20):
            if not block.isascii():
                yield from (line for line in block.splitlines(keepends=True) if not line.isascii())
