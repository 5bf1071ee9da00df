"""Values as JSON. What JSON lacks is written as `{TAG: [type, contents]}`."""

from __future__ import annotations

import datetime
import json
import os
from collections import OrderedDict, UserList
from collections.abc import Iterator, Mapping, MappingView
from collections.abc import Set as AbstractSet
from typing import Any, Callable

TAG = "\0"

# Functions cannot be sent, so Brine gets a ticket that it may hand back, as `cmd.call` needs.
_tickets: dict[str, Callable[..., Any]] = {}
# Past this many, the oldest comes back as mere text.
_MAX_TICKETS = 10_000
_NONCE = os.urandom(8).hex()


def forget_tickets() -> None:
    _tickets.clear()


def _redeem(contents: list[str]) -> Any:
    ticket, text = contents
    return _tickets.get(ticket, text)


_READERS: dict[str, Callable[[Any], Any]] = {
    "bytes": bytes.fromhex,
    "datetime": datetime.datetime.fromisoformat,
    "dict": dict,
    "function": _redeem,
    "ordered": OrderedDict,
    "set": set,
    "tuple": tuple,
}


def _untag(members: dict[str, Any]) -> Any:
    if TAG not in members:
        return members
    kind, contents = members[TAG]
    return _READERS[kind](contents)


def pack(value: Any) -> Any:
    """A copy of `value` that `json` can write."""
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, Mapping):
        is_ordered = isinstance(value, OrderedDict)
        if not is_ordered and all(isinstance(key, str) and key != TAG for key in value):
            return {key: pack(item) for key, item in value.items()}
        pairs = [[pack(key), pack(item)] for key, item in value.items()]
        return {TAG: ["ordered" if is_ordered else "dict", pairs]}
    if isinstance(value, (list, UserList, MappingView, Iterator, range)):
        return [pack(item) for item in value]  # type: ignore[union-attr]
    if isinstance(value, (tuple, AbstractSet)):
        return {TAG: ["tuple" if isinstance(value, tuple) else "set", [pack(item) for item in value]]}
    if isinstance(value, (bytes, bytearray)):
        return {TAG: ["bytes", value.hex()]}
    if isinstance(value, datetime.datetime):
        return {TAG: ["datetime", value.strftime("%Y%m%dT%H:%M:%S.%f")]}
    if callable(value):
        ticket = f"{_NONCE}.{id(value)}"
        _tickets[ticket] = value
        if len(_tickets) > _MAX_TICKETS:
            del _tickets[next(iter(_tickets))]
        return {TAG: ["function", [ticket, repr(value)]]}
    return str(value)


def encode(message: dict[str, Any]) -> bytes:
    text = json.dumps(pack(message), ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="surrogatepass") + b"\n"


def decode(line: bytes) -> dict[str, Any]:
    message: dict[str, Any] = json.loads(line, object_hook=_untag)
    return message


def assign(old: Any, new: Any) -> Any:
    """Makes `old` equal to `new` in place, as far as it is the same kind of container."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old.keys() - new.keys():
            del old[key]
        old.update({key: assign(old.get(key), item) for key, item in new.items()})
    elif isinstance(old, list) and isinstance(new, list):
        old[:] = [assign(old[at], item) if at < len(old) else item for at, item in enumerate(new)]
    elif isinstance(old, set) and isinstance(new, set):
        old.clear()
        old.update(new)
    elif pack(old) != pack(new):
        return new
    return old
