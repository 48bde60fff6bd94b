"""The foreign key that one definition of a CREATE TABLE or an ALTER TABLE declares."""

from itertools import takewhile

from forensics.ingest.formats.sql_dump.tokens import Token


def foreign_key(definition: list[Token]) -> tuple[str, list[str], str] | None:
    """The column, the parts of the other table's name, and its key if one is named. None for a composite key."""
    words = [text.upper() if kind == "word" else None for kind, text in definition]
    if "REFERENCES" not in words:
        return None
    position = words.index("REFERENCES")
    before, after = definition[:position], definition[position + 1 :]
    columns = _bracketed(before) if "FOREIGN" in words else [token.text for token in before[:1]]
    length = 1 + 2 * len(list(takewhile(Token("mark", ".").__eq__, after[1::2])))
    keys = _bracketed(after) if after[length : length + 1] == [Token("mark", "(")] else []
    if len(columns) != 1 or not after:
        return None
    return columns[0], [token.text for token in after[:length:2]], keys[0] if keys else ""


def _bracketed(tokens: list[Token]) -> list[str]:
    """The names in the first brackets."""
    head = list(takewhile(Token("mark", ")").__ne__, tokens))
    start = head.index(Token("mark", "(")) if Token("mark", "(") in head else len(head)
    return [text for kind, text in head[start:] if kind != "mark"]
