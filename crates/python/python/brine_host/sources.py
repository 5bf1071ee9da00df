"""Where extensions are: the user's own, which Brine finds, and those of Salt and `saltext` packages."""

from __future__ import annotations

import contextlib
import importlib.util
import logging
import os
import re
from functools import cached_property, lru_cache
from typing import Any, Iterable

from .channel import brine

log = logging.getLogger(__name__)

# Salt's code for these works on the insides of Salt's daemons, and would give wrong answers here.
_WITHHELD = {
    "modules": {"beacons", "mine", "pillar", "saltutil", "schedule", "state", "sysmod"},
    "states": {"beacon", "saltmod", "saltutil", "schedule"},
    "returners": {"local_cache", "salt_cache"},
}
_OFFERED_RUNNERS = {"error", "http", "queue", "sdb"}
# The entry points of older packages are named after the option that lists such folders.
_OPTIONS = {
    "modules": "module_dirs",
    "renderers": "render_dirs",
    "returners": "returner_dirs",
    "runners": "runner_dirs",
    "tops": "top_dirs",
}
_QUOTED = re.compile(rb"""["'](\w+)["']""")
_DECLARATION = re.compile(rb"\n__virtual(?:name|_aliases)__ *=.*|\ndef __virtual__\(.*(?:\n(?: .*)?)*")
_NAMING = re.compile(rb"""__virtual(?:name|_aliases)__ *=.*|return +["']\w+["']""")


class Source:
    """A file or a package."""

    def __init__(self, stem: str, path: str, is_own: bool, claims: Iterable[str] | None = None) -> None:
        self.stem, self.path, self.is_own = stem, path, is_own
        if claims is not None:
            self.claims = set(claims)

    @cached_property
    def claims(self) -> set[str]:
        """The other names that it may take, judged from its text."""
        try:
            with open(self.path, "rb") as file:
                declared = b"".join(_DECLARATION.findall(file.read()))
        except OSError:
            return set()
        return {name.decode() for line in _NAMING.findall(declared) for name in _QUOTED.findall(line)}


def own(kind: str) -> list[Source]:
    return [Source(stem, path, True, claims) for stem, path, claims in brine.ask("sources", kind=kind)]


def installed(kind: str) -> list[Source]:
    found: dict[str, Source] = {}
    salt = _salt_folder()
    for folder in [*_package_folders(kind), *([os.path.join(salt, kind)] if salt else [])]:
        is_salts = os.path.dirname(folder) == salt
        for name in sorted(os.listdir(folder)) if os.path.isdir(folder) else ():
            stem, suffix = os.path.splitext(name)
            path = os.path.join(folder, name, *([] if suffix else ["__init__.py"]))
            is_withheld = stem in _WITHHELD.get(kind, ()) or (
                kind == "runners" and stem not in _OFFERED_RUNNERS
            )
            if name.startswith(("_", ".")) or (is_salts and is_withheld):
                continue
            if path.endswith(".py") and os.path.isfile(path):
                found.setdefault(stem, Source(stem, path, False))
    return list(found.values())


def forget() -> None:
    _entry_points.cache_clear()
    importlib.invalidate_caches()


def _salt_folder() -> str | None:
    """Found without importing Salt, which is slow. The stand-in has no folder."""
    spec = importlib.util.find_spec("salt")
    return os.path.dirname(spec.origin) if spec and spec.origin else None


@lru_cache(maxsize=1)
def _entry_points() -> list[tuple[str, Any]]:
    from importlib.metadata import distributions

    found = {}
    for point in (point for package in distributions() for point in package.entry_points):
        if point.group == "salt.loader" and (point.name, point.value) not in found:
            try:
                found[point.name, point.value] = point.load()
            except Exception as error:
                log.warning("The Salt extension %s cannot be loaded: %s", point.value, error)
    return [(name, target) for (name, _), target in found.items()]


def _package_folders(kind: str) -> list[str]:
    folders: list[str] = []
    for name, target in _entry_points():
        with contextlib.suppress(Exception):
            if not callable(target):
                folders += (os.path.join(folder, kind) for folder in target.__path__)
            elif isinstance(listed := target(), dict):
                folders += map(str, listed.get(kind, ()))
            elif name == _OPTIONS.get(kind, f"{kind}_dirs"):
                folders += map(str, listed)
    return folders
