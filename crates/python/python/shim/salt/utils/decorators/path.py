"""Decorators for functions that need a program."""

from __future__ import annotations

import functools
from typing import Any, Callable, Sequence

from salt.exceptions import CommandNotFoundError
from salt.utils import path

Function = Callable[..., Any]


def _needing(programs: Sequence[str], complaint: str) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def checking(*args: Any, **kwargs: Any) -> Any:
            if path.which_bin(programs) is None:
                raise CommandNotFoundError(complaint)
            return function(*args, **kwargs)

        return checking

    return decorate


def which(exe: str) -> Callable[[Function], Function]:
    return _needing([exe], f"The '{exe}' binary was not found in $PATH.")


def which_bin(exes: Sequence[str]) -> Callable[[Function], Function]:
    return _needing(exes, f"None of provided binaries({list(exes)}) were found in $PATH.")
