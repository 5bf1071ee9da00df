"""Answers Brine's requests."""

from __future__ import annotations

import builtins
import contextlib
import faulthandler
import inspect
import os
import signal
import sys
from typing import Any, BinaryIO, Iterator, NoReturn

from . import codec, errors, loader, logs, native, real_salt, rendering, shared
from .channel import brine


def _parameters(function: loader.Function) -> list[list[Any]]:
    listed = []
    for one in inspect.signature(function).parameters.values():
        role = {"VAR_POSITIONAL": "args", "VAR_KEYWORD": "kwargs"}.get(one.kind.name, "named")
        listed.append([one.name, role, *([] if one.default is one.empty else [one.default])])
    return listed


def _functions(kind: str, module: str, is_own: bool) -> Iterator[tuple[str, loader.Function, str]]:
    """Each function of a module, with its name and its file."""
    if kind == "templates":
        if (module == "py") == is_own and (engine := rendering.engine(module)):
            yield "template", engine, ""
        return
    for unit in loader.of(kind).units(module, is_own):
        yield from ((name, function, unit.source.path) for name, function in unit.functions.items())
    if (kind, module, is_own) == ("renderers", "py", True):
        yield "render", rendering.render, ""


def describe(request: dict[str, Any]) -> dict[str, Any]:
    described: dict[str, Any] = {}
    for name, function, file in _functions(request["kind"], request["module"], request["is_own"]):
        if name not in described:
            described[name] = {
                "file": file,
                "manual": function.__doc__,
                "parameters": _parameters(function),
                "outputter": getattr(function, "__outputter__", None),
            }
    return {"value": described}


def obstacle(request: dict[str, Any]) -> dict[str, Any]:
    is_loaded = request["kind"] != "templates"
    return {"value": loader.of(request["kind"]).obstacle(request["module"]) if is_loaded else None}


def modules(request: dict[str, Any]) -> dict[str, Any]:
    return {"value": loader.of(request["kind"]).module_names()}


@contextlib.contextmanager
def _umask(mask: int | None) -> Iterator[None]:
    outer = None if mask is None else os.umask(mask)
    try:
        yield
    finally:
        if outer is not None:
            os.umask(outer)


def call(request: dict[str, Any]) -> dict[str, Any]:
    kind, arguments, variables = request["kind"], request["arguments"], request["variables"] or {}
    module, _, name = request["name"].partition(".")
    found = (one for is_own in (True, False) for one in _functions(kind, module, is_own))
    function = next((function for known, function, _ in found if known == name), None)
    if function is None:
        raise errors.revive("CommandExecutionError", loader.of(kind).missing_fun_string(request["name"]))
    if kind == "states":
        variables.update(__running__=native.Running(), __lowstate__=native.Lowstate())
    shared.opts["test"] = request["test"]
    real_salt.enter()
    before = codec.pack(arguments)
    args, kwargs = arguments
    if kind == "grains" and "proxy" in kwargs and shared.opts.get("proxyid"):
        kwargs = {**kwargs, "proxy": loader.of("proxy")}
    with loader.of(kind).scope(variables), _umask(request["umask"]):
        value = rendering.call(function, args, kwargs) if kind == "renderers" else function(*args, **kwargs)
        # A generator runs as it is read, and may call Brine or fail.
        value = list(value) if inspect.isgenerator(value) else value
    return {"value": value} if codec.pack(arguments) == before else {"value": value, "arguments": arguments}


_HANDLERS = {"call": call, "describe": describe, "modules": modules, "obstacle": obstacle}


def answer(request: dict[str, Any]) -> dict[str, Any]:
    try:
        return {"op": "return", **_HANDLERS[request["op"]](request)}
    except BaseException as error:
        kind, message = errors.describe(error, request["op"] == "call" and request["kind"] == "states")
        return {"op": "raise", "kind": kind, "message": message}


class Tenancy:
    """Keeps one job from finding what the one before it left behind."""

    def __init__(self) -> None:
        self.job = self.generation = None
        self.environment, self.path = dict(os.environ), list(sys.path)
        self.umask = os.umask(0o077)
        os.umask(self.umask)
        self.folder = os.open(".", os.O_PATH)

    def prepare(self, message: dict[str, Any]) -> None:
        is_new = message["job"] != self.job and not (message["is_resident"] and self.job)
        if is_new:
            shared.context.clear()
            codec.forget_tickets()
            os.environ.clear()
            os.environ.update(self.environment)
            os.umask(self.umask)
            with contextlib.suppress(OSError):
                os.fchdir(self.folder)
        shared.take(message)
        if shared.opts.get("proxyid"):
            # Salt's modules tell that they are in a proxy from the name of the main script.
            vars(sys.modules["__main__"])["__file__"] = "salt-proxy"
        if is_new or message["generation"] != self.generation:
            loader.Loader.has_fallback = message["has_fallback"]
            logs.configure(message["log_level"])
            loader.forget(spared=None if is_new else "proxy")
            sys.path[:] = self.path + loader.utils_folders()
        self.job, self.generation = message["job"], message["generation"]


def serve(reader: BinaryIO, has_salt: bool) -> NoReturn:
    faulthandler.enable()
    # Extensions use this without importing anything, since importing Salt sets it.
    vars(builtins)["__salt_system_encoding__"] = "utf-8"
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    if has_salt:
        sys.meta_path.insert(0, real_salt.Finder)
    brine.reader, brine.prepare, brine.answer = reader, Tenancy().prepare, answer
    brine.serve()
