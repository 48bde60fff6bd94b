"""LangGraph's serialised values as plain data. No class that they name is imported, and nothing is unpickled."""

import re
from typing import Any

from forensics.chat.values import as_list
from forensics.ingest.products.framework.rows import BadRowError, unwrapped

_HEX = re.compile(r"(?:\\x|0x)?([0-9a-fA-F]+)")
_PICKLE = re.compile(rb"\x80[\x02-\x05].", re.DOTALL)
# The codes of LangGraph's msgpack extensions. An object is [module, class, its fields or arguments, ...].
_OBJECTS, _SNAPSHOT = (0, 1, 2, 3, 4, 5), 7
_DEEPEST = 30


def decode_value(kind: str | None, cell: str) -> Any:
    """`kind` is the row's type, which the oldest tables lack."""
    digits = _HEX.fullmatch(cell)
    data = bytes.fromhex(digits[1]) if digits and len(digits[1]) % 2 == 0 else cell.encode()
    if kind in ("null", "empty", "bytes", "bytearray"):
        return None
    if kind == "pickle" or _PICKLE.match(data):
        raise BadRowError(
            "the state is pickled, and is never opened, since that would run whatever code it holds. "
            "In the app, write each thread's graph.get_state(config).values['messages'] as JSON, and load that."
        )
    if kind and "+" in kind:
        raise BadRowError(f"the state is encrypted ({kind}). Copy it to a saver without encryption, and load that.")
    if kind not in (None, "json", "msgpack"):
        raise BadRowError(f"the state is written as {kind!r}, which is not known. Export the messages as JSON.")
    # PostgreSQL's checkpoints are JSON whatever their type says.
    if data[:1] in (b"{", b"[", b'"') or kind == "json":
        value = unwrapped(text := data.decode(errors="replace"))
        if value != text:
            return value
    else:
        try:
            return _unpacked(data, 0)
        except (ValueError, TypeError):
            pass
    raise BadRowError("the state is damaged or cut short. Copy the database again while the app is stopped.")


def _unpacked(data: bytes, depth: int) -> Any:
    import msgpack

    def extension(code: int, payload: bytes) -> Any:
        if depth == _DEEPEST or code not in (*_OBJECTS, _SNAPSHOT):
            return None
        value = _unpacked(payload, depth + 1)
        return value if code == _SNAPSHOT else next(iter(as_list(value)[2:]), None)

    def as_object(pairs: list[tuple[Any, Any]]) -> dict[str, Any]:
        return {str(key): value.hex() if isinstance(value, bytes) else value for key, value in pairs}

    return msgpack.unpackb(data, ext_hook=extension, object_pairs_hook=as_object, strict_map_key=False)
