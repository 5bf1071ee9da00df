"""Comparing versions."""

from __future__ import annotations

import functools
import operator
import re
from typing import Any, Callable

_OPERATORS = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}


@functools.total_ordering
class LooseVersion:
    def __init__(self, vstring: Any) -> None:
        self.vstring = str(vstring)
        parts = re.findall(r"\d+|[a-z]+|[^\da-z.]+", self.vstring)
        self.version = [int(part) if part.isdigit() else part for part in parts]

    def _key(self) -> list[tuple[bool, Any]]:
        return [(isinstance(part, str), part) for part in self.version]

    def __str__(self) -> str:
        return self.vstring

    def __hash__(self) -> int:
        return hash(tuple(self.version))

    def __eq__(self, other: object) -> bool:
        return self._key() == LooseVersion(other)._key()

    def __lt__(self, other: object) -> bool:
        return self._key() < LooseVersion(other)._key()


def version_cmp(pkg1: Any, pkg2: Any, ignore_epoch: bool = False) -> int:
    left, right = (LooseVersion(str(one).split(":", 1)[-1] if ignore_epoch else one) for one in (pkg1, pkg2))
    return (left > right) - (left < right)


def compare(
    ver1: Any = "",
    oper: str = "==",
    ver2: Any = "",
    cmp_func: Callable[..., int] | None = None,
    ignore_epoch: bool = False,
) -> bool:
    order = (cmp_func or version_cmp)(ver1, ver2, ignore_epoch=ignore_epoch)
    return oper in _OPERATORS and bool(_OPERATORS[oper](order, 0))
