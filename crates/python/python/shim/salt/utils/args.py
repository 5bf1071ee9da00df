"""Arguments."""

from __future__ import annotations

import inspect
import shlex
from typing import Any, Callable, NamedTuple

from salt.exceptions import SaltInvocationError


class ArgSpec(NamedTuple):
    args: list[str]
    varargs: str | None
    keywords: str | None
    defaults: tuple[Any, ...] | None


def clean_kwargs(**kwargs: Any) -> dict[str, Any]:
    return {name: value for name, value in kwargs.items() if not name.startswith("__")}


def invalid_kwargs(invalid_kwargs: Any, raise_exc: bool = True) -> str:
    is_dict = isinstance(invalid_kwargs, dict)
    named = [f"{name}={value}" for name, value in invalid_kwargs.items()] if is_dict else invalid_kwargs
    message = f"The following keyword arguments are not valid: {', '.join(named)}"
    if raise_exc:
        raise SaltInvocationError(message)
    return message


def shlex_split(s: Any, **kwargs: Any) -> Any:
    return shlex.split(s, **kwargs) if isinstance(s, str) else s


def split_input(val: Any) -> list[Any]:
    return val if isinstance(val, list) else [part.strip() for part in str(val).split(",")]


def get_function_argspec(func: Callable[..., Any]) -> ArgSpec:
    spec = inspect.getfullargspec(inspect.unwrap(func))
    return ArgSpec(spec.args, spec.varargs, spec.varkw, spec.defaults)
