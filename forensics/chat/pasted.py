"""A prompt that a person pasted or saved: JSON, or a transcript."""

import json
import re
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from forensics.chat.message import parse_message
from forensics.chat.request import Request, parse_request
from forensics.chat.roles import known_role
from forensics.chat.values import as_object
from forensics.config.errors import ForensicsError

_SPEAKER = re.compile(
    r"^[ \t]*(?:#+ *|\*\*)?(system|developer|user|human|assistant|ai|bot|model|tool)(?:\*\*)?:(?:\*\*)?[ \t]?",
    re.IGNORECASE | re.MULTILINE,
)
_FORMS = 'Give a JSON array of role and content, an object with "messages", or lines that start User: and Assistant:.'


def read_prompt(path: Path) -> str:
    """The text of a file that parse_prompt accepts."""
    try:
        content = path.read_bytes()
        parse_prompt(text := content.decode(json.detect_encoding(content)))
    except OSError as error:
        raise ForensicsError(f"Cannot read the prompt {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise ForensicsError(f"The prompt {path.name} is not text in UTF-8. Save it as UTF-8.") from None
    except ForensicsError as error:
        raise ForensicsError(f"{path.name}: {error}") from None
    return text


def parse_prompt(text: str) -> list[Any]:
    return pasted_request(text).items


def pasted_request(text: str) -> Request:
    """An item that names its type may be opaque. Any other is more likely a slip of the hand, and is refused."""
    text = text.lstrip("\ufeff").strip()
    try:
        request = parse_request(from_json(text))
    except (ValueError, TypeError) as error:
        if re.match(r'\[\s*[{\[]|\{\s*"', text):
            raise ForensicsError(f"The prompt is not valid JSON: {error}. Paste the whole of it.") from None
        request = Request(transcript(text))
    items = request.items if request else []
    for number, value in enumerate(items, 1):
        if parse_message(value).is_opaque and "type" not in as_object(value):
            shown = json.dumps(value, ensure_ascii=False)[:80]
            raise ForensicsError(f"Item {number} of the prompt has no known role or no content: {shown}. {_FORMS}")
    if request is None or all(parse_message(value).is_opaque for value in items):
        raise ForensicsError(f"The prompt holds no messages. {_FORMS}")
    return request


def transcript(text: str) -> list[dict[str, str | None]]:
    # A file name or a terminal can hand over lone surrogates, which no table could hold.
    preamble, *rest = _SPEAKER.split(text.encode(errors="replace").decode())
    turns = [("system", preamble), *zip(rest[::2], rest[1::2], strict=True)] if rest else []
    return [{"role": known_role(speaker), "content": words.strip()} for speaker, words in turns if words.strip()]
