"""Merging dicts."""

from __future__ import annotations

from typing import Any, Mapping

from brine_host.native import call


def update(dest: Any, upd: Any, recursive_update: bool = True, merge_lists: bool = False) -> Any:
    if not isinstance(dest, Mapping) or not isinstance(upd, Mapping):
        raise TypeError("Cannot update using non-dict types in dictupdate.update()")
    target: Any = dest
    for key, new in upd.items():
        old = dest.get(key) if recursive_update else None
        if isinstance(old, Mapping) and isinstance(new, Mapping):
            update(old, new, merge_lists=merge_lists)
        elif merge_lists and isinstance(old, list) and isinstance(new, list):
            target[key] = old + [item for item in new if item not in old]
        else:
            target[key] = new
    return dest


def merge(
    obj_a: Any, obj_b: Any, strategy: str = "smart", renderer: str = "yaml", merge_lists: bool = False
) -> Any:
    return call("slsutil.merge", obj_a, obj_b, strategy, renderer, merge_lists)


def merge_recurse(obj_a: Any, obj_b: Any, merge_lists: bool = False) -> Any:
    return merge(obj_a, obj_b, "recurse", merge_lists=merge_lists)


def set_dict_key_value(in_dict: Any, keys: str, value: Any, delimiter: str = ":") -> Any:
    *steps, last = keys.split(delimiter)
    place = in_dict
    for step in steps:
        if not isinstance(place.get(step), dict):
            place[step] = {}
        place = place[step]
    place[last] = value
    return in_dict
