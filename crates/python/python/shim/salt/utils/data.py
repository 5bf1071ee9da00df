"""Nested data."""

from __future__ import annotations

from typing import Any, Callable, Iterable, Mapping

from brine_host.native import call


def _leaves(data: Any, change: Callable[[Any], Any], preserve_tuples: bool) -> Any:
    def each(item: Any) -> Any:
        return _leaves(item, change, preserve_tuples)

    if isinstance(data, Mapping):
        return {_leaves(key, change, True): each(item) for key, item in data.items()}
    if isinstance(data, tuple) and preserve_tuples:
        return tuple(map(each, data))
    return list(map(each, data)) if isinstance(data, (list, tuple)) else change(data)


def decode(
    data: Any,
    encoding: str | None = None,
    errors: str = "strict",
    keep: bool = False,
    preserve_tuples: bool = False,
    to_str: bool = False,
) -> Any:
    def change(item: Any) -> Any:
        try:
            return item.decode(encoding or "utf-8", errors) if isinstance(item, (bytes, bytearray)) else item
        except UnicodeDecodeError:
            if keep:
                return item
            raise

    return _leaves(data, change, preserve_tuples)


def encode(
    data: Any, encoding: str | None = None, errors: str = "strict", preserve_tuples: bool = False
) -> Any:
    def change(item: Any) -> Any:
        return item.encode(encoding or "utf-8", errors) if isinstance(item, str) else item

    return _leaves(data, change, preserve_tuples)


decode_dict = decode_list = decode


def traverse_dict_and_list(data: Any, key: Any, default: Any = None, delimiter: str = ":") -> Any:
    for step in key.split(delimiter) if isinstance(key, str) else key if isinstance(key, list) else [key]:
        is_number = str(step).lstrip("-").isdigit()
        holders = [item for item in (data if isinstance(data, list) else [data]) if isinstance(item, Mapping)]
        keys = (step, int(step)) if is_number else (step,)
        found = [holder[one] for one in keys for holder in holders if one in holder]
        if found:
            data = found[0]
        elif isinstance(data, list) and is_number and -len(data) <= int(step) < len(data):
            data = data[int(step)]
        else:
            return default
    return data


def traverse_dict(data: Any, key: str, default: Any = None, delimiter: str = ":") -> Any:
    for step in key.split(delimiter):
        if not isinstance(data, Mapping) or step not in data:
            return default
        data = data[step]
    return data


def compare_dicts(
    old: Mapping[Any, Any] | None = None, new: Mapping[Any, Any] | None = None
) -> dict[Any, Any]:
    old, new = old or {}, new or {}
    differing = (key for key in {**new, **old} if key not in old or key not in new or old[key] != new[key])
    return {key: {"old": old.get(key, ""), "new": new.get(key, "")} for key in differing}


def compare_lists(old: Iterable[Any] | None = None, new: Iterable[Any] | None = None) -> dict[str, list[Any]]:
    before, after = list(old or ()), list(new or ())
    sides = {"new": [it for it in after if it not in before], "old": [it for it in before if it not in after]}
    return {side: items for side, items in sides.items() if items}


def is_true(value: Any = None) -> bool:
    try:
        return float(value) > 0
    except (TypeError, ValueError):
        return value.lower() == "true" if isinstance(value, str) else bool(value)


def is_list(value: Any) -> bool:
    return isinstance(value, list)


def is_dictlist(data: Any) -> bool:
    return isinstance(data, list) and all(isinstance(item, dict) and len(item) == 1 for item in data)


def repack_dictlist(data: Any) -> dict[Any, Any]:
    if isinstance(data, str):
        data = call("slsutil.deserialize", "yaml", data)
    if isinstance(data, dict):
        return data
    items = (
        [item if isinstance(item, dict) else {item: None} for item in data] if isinstance(data, list) else []
    )
    return {key: value for item in items for key, value in item.items()} if is_dictlist(items) else {}


def exactly_n(iterable: Iterable[Any], amount: int = 1) -> bool:
    return sum(map(bool, iterable)) == amount


def exactly_one(iterable: Iterable[Any]) -> bool:
    return exactly_n(iterable)
