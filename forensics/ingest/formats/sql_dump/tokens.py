"""The tokens and literals of a SQL dump. MySQL escapes with backslashes, and the others do not."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from forensics.config.errors import ForensicsError
from forensics.ingest.formats.text_window import TextWindow

_PLAIN = r"'(?:[^']++|'')*+"
_ESCAPED = r"'(?:[^'\\]++|''|\\.?)*+"
_MYSQL_ESCAPES = {"0": "\0", "b": "\b", "n": "\n", "r": "\r", "t": "\t", "Z": "\x1a", "%": "\\%", "_": "\\_"}
_C_ESCAPES = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
_NUMBER = r"[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?(?![\w$])"


class Token(NamedTuple):
    kind: str  # word, name, string, number, binary, bits, mark, comment or end
    text: str  # without quotes and escapes


@cache
def _token_pattern(mysql: bool) -> re.Pattern[str]:
    """Anything left open runs to the end of the text, so that the window reads on."""
    only_mysql = r"""|(?P<hash>\#[^\n]*+)|(?P<double>"(?:[^"\\]++|""|\\.?)*+)(?P<double_end>")?"""
    not_mysql = r"|(?P<tag>\$(?:[^\W\d]\w*+)?\$)(?P<dollar>.*?)(?:(?P<dollar_end>(?P=tag))|\Z)"
    not_mysql += r"|(?P<command>\\[^\n]*+)|\[(?P<bracketed>\w[^\]\n]{0,128})\]"
    return re.compile(
        rf"""\s*+(?:(?P<comment>--[^\n]*+|/\*.*?\*/)|(?P<open_comment>/\*.*+)
        {only_mysql if mysql else not_mysql}
        |[eE](?P<c>{_ESCAPED})(?P<c_end>')?
        |(?P<prefix>[xXbBnN]?)(?P<string>{_ESCAPED if mysql else _PLAIN})(?P<string_end>')?
        |(?P<name>"(?:[^"]++|"")*+|`(?:[^`]++|``)*+)(?P<name_end>["`])?
        |0x(?P<hex>(?:[0-9a-fA-F]{{2}})*+)(?!\w)
        |(?P<number>{_NUMBER})
        |(?P<word>[\w$@]++)
        |(?P<mark>::|.)
        |\Z)""",
        re.VERBOSE | re.DOTALL,
    )


@cache
def _plain_row_patterns(mysql: bool) -> tuple[re.Pattern[str], re.Pattern[str]]:
    literal = rf"{_ESCAPED if mysql else _PLAIN}'|{_NUMBER}|NULL"
    return re.compile(rf"\s*+\((?:\s*+(?:{literal})\s*+(?:,(?!\s*\))|(?=\))))++\)", re.S), re.compile(literal, re.S)


class Tokens:
    def __init__(self, window: TextWindow, mysql: bool) -> None:
        self.window = window
        self.mysql = mysql
        self.comments_seen: list[str] = []  # MySQL keeps its settings in comments
        self.says_complete = False
        self._ahead: Token | None = None

    def peek(self) -> Token:
        while self._ahead is None:
            token = self._read()
            if token.kind != "comment":
                self._ahead = token
            elif token.text.startswith("/*!") and "SET" in token.text[:20]:
                self.comments_seen.append(token.text[:200])
            elif "dump complete" in token.text[:60].lower():
                self.says_complete = True
        return self._ahead

    def next(self) -> Token:
        token, self._ahead = self.peek(), None
        return token

    def accept(self, *spellings: str) -> bool:
        """Take the next token if it is one of these keywords or marks."""
        token = self.peek()
        if token.kind in ("word", "mark") and token.text.upper() in spellings:
            self._ahead = None
            return True
        return False

    def until(self, *marks: str) -> Iterator[Token]:
        """Tokens up to one of these marks outside brackets, or to the end of the statement."""
        depth = 0
        while (token := self.peek()).kind != "end":
            if token.kind == "mark":
                if token.text == ";" or (depth <= 0 and token.text in marks):
                    return
                depth += (token.text in "([") - (token.text in ")]")
            yield self.next()

    def plain_row(self) -> list[str | None] | None:
        """A row of nothing but strings, numbers and nulls, which nearly all are, taken whole for speed."""
        row, literal = _plain_row_patterns(self.mysql)
        found = None if self._ahead else row.match(self.window.text, self.window.position)
        if not found:
            return None
        self.window.position = found.end()
        return [
            self._string(cell[1:-1]) if cell[0] == "'" else None if cell == "NULL" else cell
            for cell in literal.findall(found[0])
        ]

    def unexpected(self, wanted: str) -> ForensicsError:
        token = self.peek()
        if token.kind == "end":
            return self._cut_short()
        return ForensicsError(
            f"{self.window.place()}: expected {wanted} but found {token.text[:40]!r}. "
            "Dumps are read as mysqldump, phpMyAdmin, pg_dump and sqlite3 write them: export it with one of those."
        )

    def _cut_short(self) -> ForensicsError:
        return ForensicsError(f"{self.window.place()}: the dump ends in the middle of a statement. Export it again.")

    def _read(self) -> Token:
        found = self.window.match(_token_pattern(self.mysql))
        kind = found.lastgroup if found else None
        if not found or not kind:
            return Token("end", "")
        if kind in ("c", "string", "name", "double", "dollar", "open_comment"):
            self.window.position = found.start(kind)
            raise self._cut_short()
        self.window.position = found.end()
        match kind:
            case "string_end" if found["prefix"].lower() in ("x", "b"):
                return Token("binary" if found["prefix"] in "xX" else "bits", found["string"][1:])
            case "string_end":
                return Token("string", self._string(found["string"][1:]))
            case "double_end":
                return Token("string", _unescaped(found["double"][1:], '"', _MYSQL_ESCAPES))
            case "c_end":
                return Token("string", _unescaped(found["c"][1:], "'", _C_ESCAPES))
            case "dollar_end":
                return Token("string", found["dollar"])
            case "name_end":
                return Token("name", found["name"][1:].replace(found[kind] * 2, found[kind]))
        kinds = {"hash": "comment", "command": "comment", "bracketed": "name", "hex": "binary"}
        return Token(kinds.get(kind, kind), found[kind])

    def _string(self, inside: str) -> str:
        if self.mysql and "\\" in inside:
            return _unescaped(inside, "'", _MYSQL_ESCAPES)
        return inside.replace("''", "'")


def _unescaped(inside: str, quote: str, escapes: dict[str, str]) -> str:
    def character(escape: re.Match[str]) -> str:
        if escape.lastgroup == "code":
            return chr(int(escape["code"], 16))
        return escapes.get(escape["other"], escape["other"]) if escape["other"] else quote

    codes = r"\\u(?P<code>[0-9a-fA-F]{4})|" if escapes is _C_ESCAPES else ""
    return re.sub(rf"{codes}\\(?P<other>.)|{quote}{quote}", character, inside, flags=re.DOTALL)
