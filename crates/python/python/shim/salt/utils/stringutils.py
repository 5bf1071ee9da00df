"""Text and bytes."""

from __future__ import annotations

import contextlib
import difflib
from typing import Any


def to_bytes(s: Any, encoding: str | None = None, errors: str = "strict") -> bytes:
    if not isinstance(s, (str, bytes, bytearray)):
        raise TypeError(f"expected str, bytes, or bytearray not {type(s)}")
    return s.encode(encoding or "utf-8", errors) if isinstance(s, str) else bytes(s)


def to_str(s: Any, encoding: str | None = None, errors: str = "strict") -> str:
    return s if isinstance(s, str) else to_bytes(s).decode(encoding or "utf-8", errors)


to_unicode = to_str


def to_num(text: Any) -> Any:
    for number in int, float:
        with contextlib.suppress(ValueError):
            return number(text)
    return text


def is_quoted(value: Any) -> str:
    return value[0] if isinstance(value, str) and value[:1] in ("'", '"') and value[0] == value[-1] else ""


def dequote(value: Any) -> Any:
    return value[1:-1] if is_quoted(value) else value


def get_diff(a: Any, b: Any, *args: Any, **kwargs: Any) -> str:
    return "".join(difflib.unified_diff(list(map(to_str, a)), list(map(to_str, b)), *args, **kwargs))
