"""Decorators."""

from __future__ import annotations

import functools
import inspect
from typing import Any, Callable

Function = Callable[..., Any]


class Depends:
    """Withholds a function unless each dependency is `True`, or names something that its module imported."""

    def __init__(self, *dependencies: Any, fallback_function: Function | None = None) -> None:
        self.dependencies, self.fallback = dependencies, fallback_function

    def __call__(self, function: Function) -> Function:
        vars(function)["__depends__"] = [*vars(function).get("__depends__", ()), self]
        return function

    @staticmethod
    def enforce_dependencies(functions: dict[str, Function], _kind: str, _module: str) -> None:
        for name, function in list(functions.items()):
            known = inspect.unwrap(function).__globals__
            for rule in vars(function).get("__depends__", ()):
                if not all(needed is True or known.get(needed) for needed in rule.dependencies):
                    functions.pop(name, None)
                    functions.update({name: rule.fallback} if rule.fallback else {})


depends = Depends


def memoize(func: Function) -> Function:
    results: dict[str, Any] = {}

    @functools.wraps(func)
    def remembering(*args: Any, **kwargs: Any) -> Any:
        key = repr((args, sorted(kwargs.items())))
        if key not in results:
            results[key] = func(*args, **kwargs)
        return results[key]

    return remembering
