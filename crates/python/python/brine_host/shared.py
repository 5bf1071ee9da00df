"""The dicts that extensions see as globals. Each is one object for life, and is changed in place."""

from __future__ import annotations

import copy
from typing import Any, Dict

_ABSENT = object()


class Dunder(Dict[Any, Any]):
    """A dict with the `value()` of Salt's wrappers, whose copies are plain."""

    def value(self) -> dict[Any, Any]:
        return self

    def __copy__(self) -> dict[Any, Any]:
        return dict(self)

    def __deepcopy__(self, memo: dict[int, Any]) -> dict[Any, Any]:
        return copy.deepcopy(dict(self), memo)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class Mirror:
    """Keeps a dict in step with one of Brine's, by its top-level keys."""

    def __init__(self) -> None:
        self.data = Dunder()
        self.agreed: dict[Any, Any] = {}

    def take(self, changes: dict[str, Any]) -> None:
        for target in self.data, self.agreed:
            if changes["is_whole"]:
                target.clear()
            target.update(changes["set"])
            for key in changes["drop"]:
                target.pop(key, None)

    def give(self) -> dict[str, Any] | None:
        changed = {key: item for key, item in self.data.items() if self.agreed.get(key, _ABSENT) is not item}
        dropped = [key for key in self.agreed if key not in self.data]
        if not changed and not dropped:
            return None
        self.agreed = dict(self.data)
        return {"set": changed, "drop": dropped}


MIRRORS = {"grains": Mirror(), "pillar": Mirror(), "opts": Mirror()}
grains, pillar, opts = (mirror.data for mirror in MIRRORS.values())
context = Dunder()


def take(message: dict[str, Any]) -> None:
    """Takes up what has changed on Brine's side."""
    for name, changes in message["shared"].items():
        MIRRORS[name].take(changes)
    opts.update(grains=grains, pillar=pillar)
    if message["retcode"] or "retcode" in context:
        context["retcode"] = message["retcode"]


def give() -> dict[str, Any]:
    """What has changed on this side."""
    changes = ((name, MIRRORS[name].give()) for name in ("grains", "pillar"))
    retcode = context.get("retcode")
    return {
        "shared": {name: change for name, change in changes if change},
        "retcode": retcode if isinstance(retcode, int) else None,
    }
