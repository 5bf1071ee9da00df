"""Brine's own functions, states and files, as Python sees them."""

from __future__ import annotations

import inspect
from collections import UserDict, UserList
from functools import cached_property
from typing import Any

from . import codec, shared
from .channel import brine

# Some modules reach these through `sys.modules[__salt__["test.ping"].__module__]`.
__context__, __grains__, __opts__, __pillar__ = shared.context, shared.grains, shared.opts, shared.pillar

_ROLES = {
    "named": inspect.Parameter.POSITIONAL_OR_KEYWORD,
    "keyword": inspect.Parameter.KEYWORD_ONLY,
    "args": inspect.Parameter.VAR_POSITIONAL,
    "kwargs": inspect.Parameter.VAR_KEYWORD,
}


class Function:
    def __init__(self, kind: str, name: str) -> None:
        self.kind, self.name = kind, name
        self.__name__ = self.__qualname__ = name.rpartition(".")[2]

    def __repr__(self) -> str:
        return f"<built-in function {self.name}>"

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        arguments, test = [list(args), kwargs], shared.opts.get("test")
        try:
            reply = brine.exchange("call", kind=self.kind, name=self.name, arguments=arguments)
        finally:
            shared.opts["test"] = test  # A nested run may have had another.
        if "arguments" in reply:
            codec.assign(arguments, reply["arguments"])
        return reply["value"]

    @cached_property
    def __signature__(self) -> inspect.Signature:
        parameters, is_past_args = [], False
        for name, role, *default in brine.ask("parameters", kind=self.kind, name=self.name):
            kind = _ROLES["keyword" if role == "named" and is_past_args else role]
            is_past_args |= role == "args"
            # A keyword of Python's, such as `async`, cannot be named in a signature.
            try:
                value = default[0] if default else inspect.Parameter.empty
                parameters.append(inspect.Parameter(name, kind, default=value))
            except ValueError:
                continue
        return inspect.Signature(parameters, __validate_parameters__=False)


def call(name: str, /, *args: Any, **kwargs: Any) -> Any:
    return Function("modules", name)(*args, **kwargs)


class Running(UserDict):  # type: ignore[type-arg]
    """`__running__`, which grows with the run and so is fetched only if it is read."""

    def __init__(self, data: Any = None) -> None:
        if data is not None:
            self.data = dict(data)

    @cached_property
    def data(self) -> Any:  # type: ignore[override]
        return brine.ask("variable", name="__running__") or {}


class Lowstate(UserList):  # type: ignore[type-arg]
    """`__lowstate__`, likewise."""

    def __init__(self, data: Any = None) -> None:
        if data is not None:
            self.data = list(data)

    @cached_property
    def data(self) -> Any:  # type: ignore[override]
        return brine.ask("variable", name="__lowstate__") or []


class FileClient:
    """Stands in for Salt's, so that files come over Brine's connection and the child opens none."""

    opts = shared.opts

    def __enter__(self) -> FileClient:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def destroy(self) -> None:
        pass

    def envs(self) -> Any:
        return call("cp.envs")

    def cache_file(self, path: str, saltenv: str = "base", cachedir: Any = None, **kwargs: Any) -> Any:
        return call("cp.cache_file", path, saltenv, **kwargs)

    def cache_files(self, paths: Any, saltenv: str = "base", cachedir: Any = None) -> Any:
        return call("cp.cache_files", paths, saltenv)

    def cache_dir(self, path: str, saltenv: str = "base", *args: Any, cachedir: Any = None, **kw: Any) -> Any:
        return call("cp.cache_dir", path, saltenv, *args, **kw)

    def get_file(self, path: str, dest: str = "", makedirs: bool = False, saltenv: str = "base") -> Any:
        return call("cp.get_file", path, dest, saltenv, makedirs) if dest else self.cache_file(path, saltenv)

    def get_url(self, url: str, dest: str, makedirs: bool = False, saltenv: str = "base") -> Any:
        return call("cp.get_url", url, dest, saltenv, makedirs)

    def get_dir(self, path: str, dest: str = "", saltenv: str = "base") -> Any:
        return call("cp.get_dir", path, dest, saltenv)

    def hash_file(self, path: str, saltenv: str = "base") -> Any:
        return call("cp.hash_file", path, saltenv)

    def is_cached(self, path: str, saltenv: str = "base", cachedir: Any = None) -> Any:
        return call("cp.is_cached", path, saltenv)

    def file_list(self, saltenv: str = "base", prefix: str = "") -> Any:
        return call("cp.list_master", saltenv, prefix)

    def dir_list(self, saltenv: str = "base", prefix: str = "") -> Any:
        return call("cp.list_master_dirs", saltenv, prefix)

    def symlink_list(self, saltenv: str = "base", prefix: str = "") -> Any:
        return call("cp.list_master_symlinks", saltenv, prefix)

    def list_states(self, saltenv: str) -> Any:
        return call("cp.list_states", saltenv)
