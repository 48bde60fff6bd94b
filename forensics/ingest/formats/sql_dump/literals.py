"""The value of one cell of an INSERT. Nothing is executed: what is not a literal is refused."""

import re
from collections import deque

from forensics.ingest.formats.sql_dump.tokens import Token

# pg_dump writes DEFAULT for a column that the database computes.
_WORDS = {"NULL": None, "DEFAULT": None, "TRUE": "true", "FALSE": "false"}
_UNISTR = re.compile(r"\\(?:u([0-9a-fA-F]{4})|\\)")
_MAX_CALLS = 10


class NotLiteralError(Exception):
    pass


def literal(tokens: list[Token]) -> str | bytes | None:
    rest = deque(tokens)
    value = _value(rest, 0)
    if rest and rest[0] != Token("mark", "::"):  # a cast changes no text
        raise NotLiteralError
    return value


def _value(rest: deque[Token], depth: int) -> str | bytes | None:
    if not rest or depth > _MAX_CALLS:
        raise NotLiteralError
    kind, text = rest.popleft()
    try:
        if kind in ("string", "number"):
            return text
        if kind == "binary":
            return bytes.fromhex(text)
        if kind == "bits":
            return str(int(text or "0", 2))
        if kind == "word" and text.upper() in _WORDS:
            return _WORDS[text.upper()]
        if kind == "word" and text.startswith("_"):  # MySQL's name for the string's character set
            return _value(rest, depth + 1)
        if kind == "word" and rest and rest[0] == Token("mark", "("):
            return _call(text.lower(), _arguments(rest, depth + 1))
    except (ValueError, OverflowError):
        raise NotLiteralError from None
    raise NotLiteralError


def _arguments(rest: deque[Token], depth: int) -> list[str | bytes | None]:
    arguments = []
    while rest and rest.popleft() in (Token("mark", "("), Token("mark", ",")):
        arguments.append(_value(rest, depth))
    return arguments


def _call(function: str, arguments: list[str | bytes | None]) -> str:
    """The functions with which sqlite3 spells a line break."""
    match function, arguments:
        case "char", [str(code)]:
            return chr(int(code))
        case "replace", [str(text), str(old), str(new)] if old and len(new) == 1:
            return text.replace(old, new)
        case "unistr", [str(text)]:
            return _UNISTR.sub(lambda escape: chr(int(escape[1], 16)) if escape[1] else "\\", text)
    raise NotLiteralError
