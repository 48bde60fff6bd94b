"""An OpenAI-compatible chat endpoint. Nothing else in the product sends conversation text anywhere."""

import json
import os
import time
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse
from typing import Any
from urllib import request
from urllib.parse import urlsplit

from forensics.config.errors import ForensicsError

KEY_VARIABLE = "OPENAI_API_KEY"
DEFAULT_TIMEOUT_S = 120.0

_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_LARGEST_RESPONSE = 4_000_000
_ADVICE = {
    401: f"check {KEY_VARIABLE}",
    403: f"check {KEY_VARIABLE}",
    404: "check the base URL and the model's name",
    429: "rate limited",
}


class TrialError(Exception):
    """Why a request gave no reply. It never quotes the server, which may echo the key or the prompt."""


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    base_url: str
    model: str
    temperature: float = 0.7
    max_tokens: int | None = None
    timeout_s: float = DEFAULT_TIMEOUT_S

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.base_url)
            is_address = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
        except ValueError:
            is_address = False
        if not is_address or not _is_visible_ascii(self.base_url):
            raise ForensicsError("The base URL is not an address. Write it like http://127.0.0.1:11434/v1.")
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise ForensicsError(
                f"The base URL is kept with the results, so it may hold no password or query. Use {KEY_VARIABLE}."
            )
        if not self.model.strip():
            raise ForensicsError("Name the model that the endpoint should use.")
        if not (0 <= self.temperature <= 2 and self.timeout_s > 0):
            raise ForensicsError("The temperature must be from 0 to 2, and the time-out longer than zero.")
        if not _is_visible_ascii(_key()):
            raise ForensicsError(f"{KEY_VARIABLE} holds a space or another character that no key has. Set it again.")

    @property
    def url(self) -> str:
        return self.base_url.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"

    def body(self, messages: list[dict[str, Any]]) -> dict[str, Any]:
        limit = {"max_tokens": self.max_tokens} if self.max_tokens else {}
        return {"model": self.model, "messages": messages, "temperature": self.temperature, **limit}

    def ask(self, messages: list[dict[str, Any]]) -> tuple[str, bool]:
        """The reply, and whether the token limit cut it short. It is asked for once: a retry would hide a fault."""
        headers = {"Content-Type": "application/json", "User-Agent": "conversation-forensics"}
        headers |= {"Authorization": f"Bearer {_key()}"} if _key() else {}
        asking = request.Request(self.url, json.dumps(self.body(messages)).encode(), headers)
        deadline = time.monotonic() + self.timeout_s
        try:
            with self._opener().open(asking, timeout=self.timeout_s) as response:
                return _reply(_read(response, deadline))
        except (OSError, HTTPException, UnicodeError) as error:
            cause = getattr(error, "reason", error)
            if isinstance(cause, TimeoutError):
                raise TrialError(f"no reply within {self.timeout_s:g} s") from None
            raise TrialError(
                f"the connection failed ({getattr(cause, 'strerror', None) or type(cause).__name__})"
            ) from None

    def _opener(self) -> request.OpenerDirector:
        """Put together by hand, so that it follows no redirect and speaks nothing but HTTP."""
        opener = request.OpenerDirector()
        proxies = request.ProxyHandler({} if urlsplit(self.base_url).hostname in _LOOPBACK else None)
        for handler in (proxies, request.HTTPHandler(), request.HTTPSHandler(), request.UnknownHandler()):
            opener.add_handler(handler)
        return opener


def key_in_words() -> str:
    return (
        f"The key in {KEY_VARIABLE} goes with them." if _key() else f"No key goes with them: {KEY_VARIABLE} is not set."
    )


def _key() -> str:
    return os.environ.get(KEY_VARIABLE, "").strip()


def _is_visible_ascii(text: str) -> bool:
    return all("!" <= character <= "~" for character in text)


def _read(response: HTTPResponse, deadline: float) -> bytes:
    if response.status != HTTPStatus.OK:
        advice = "a redirect, which is never followed" if response.status // 100 == 3 else _ADVICE.get(response.status)
        raise TrialError(f"HTTP {response.status}" + (f" ({advice})" if advice else ""))
    body = bytearray()
    while piece := response.read1(65_536):
        body += piece
        if time.monotonic() > deadline:
            raise TimeoutError
        if len(body) > _LARGEST_RESPONSE:
            raise TrialError("the response was too large to be a reply")
    return bytes(body)


def _reply(body: bytes) -> tuple[str, bool]:
    try:
        choice = json.loads(body)["choices"][0]
        content = choice["message"].get("content") or ""
        text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise TrialError("the response was not a chat completion") from None
    if choice.get("finish_reason") == "content_filter":
        raise TrialError("the endpoint's content filter withheld the reply")
    if not text.strip():
        raise TrialError("the reply was empty")
    text = text.encode(errors="replace").decode()  # JSON can spell half of a character
    # Local servers take any key, and one as short as "x" is no secret but would spoil the reply.
    return text.replace(_key(), "[key]") if len(_key()) >= 8 else text, choice.get("finish_reason") == "length"
