"""Calling renderers and template engines, and the `py` one of each."""

from __future__ import annotations

import importlib
import io
import linecache
import os
import re
from types import ModuleType
from typing import Any

from . import errors, loader, native, shared

_ENGINES = ("cheetah", "genshi", "mako", "wempy")


def _variables(saltenv: str) -> dict[str, Any]:
    plain = {
        "salt": loader.of("modules"),
        "grains": shared.grains,
        "pillar": shared.pillar,
        "opts": shared.opts,
    }
    return {**plain, "saltenv": saltenv}


def _run(source: str | bytes, path: str, saltenv: str, variables: dict[str, Any]) -> Any:
    module = ModuleType(re.sub(r"\..*", "", os.path.basename(path)))
    module.__file__ = path
    vars(module).update(loader.globals_of("renderers"), __env__=saltenv)
    text = source if isinstance(source, str) else source.decode(errors="replace")
    linecache.cache[path] = (len(text), None, text.splitlines(keepends=True), path)
    try:
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
        # Set last, as in Salt: `import salt.utils` would otherwise hide `salt`.
        vars(module).update({**_variables(saltenv), **variables})
        if not callable(vars(module).get("run")):
            raise TypeError(f"{path} defines no function run()")
        return module.run()
    except Exception as error:
        raise errors.revive("SaltRenderError", errors.user_traceback(error)) from None
    finally:
        linecache.cache.pop(path, None)


def render(template: Any, saltenv: str = "base", sls: str = "", tmplpath: str = "<py>", **kwargs: Any) -> Any:
    """Renders an SLS file that starts with `#!py`, by calling its `run()`."""
    return _run(template.read(), tmplpath, saltenv, {"__sls__": sls, "sls": sls, **kwargs})


def template(source: bytes, name: str, saltenv: str, context: dict[str, Any]) -> Any:
    """Renders a file for `template: py`, by calling its `run()`."""
    return _run(source, name, saltenv, {**context, "context": context})


def engine(name: str) -> loader.Function | None:
    """The function for `template: NAME`."""
    if name == "py":
        return template
    if name not in _ENGINES or not loader.Loader.has_fallback:
        return None

    def run(source: bytes, path: str, saltenv: str, context: dict[str, Any]) -> Any:
        salts = importlib.import_module("salt.utils.templates").TEMPLATE_REGISTRY[name]
        result = salts(source.decode(), from_str=True, to_str=True, context=context, **_variables(saltenv))
        if not result["result"]:
            raise errors.revive("SaltRenderError", f"{result['data']}\nin {path}")
        return result["data"]

    return run


class Renderers(loader.Named):
    """The `renderers` that a renderer is given, with which it may hand text on to another."""

    def __init__(self) -> None:
        super().__init__(loader.of("renderers"), "render")

    def __contains__(self, name: str) -> bool:
        return name in ("py", "jinja", "yaml", "json", "toml") or super().__contains__(name)

    def __getitem__(self, name: str) -> loader.Function:
        def built_in(data: Any, saltenv: str = "base", sls: str = "", **kwargs: Any) -> Any:
            text = re.sub(r"\A#!.*", "", data.read() if hasattr(data, "read") else data)
            given = {**(kwargs.get("context") or {}), "saltenv": saltenv, "sls": sls}
            result = native.call("slsutil.renderer", string=text, default_renderer=name, **given)
            return io.StringIO(result) if name == "jinja" else result

        if own := self.loader.find(f"{name}.render", True):
            return own
        if name == "py":
            return render
        return built_in if name in ("jinja", "yaml", "json", "toml") else super().__getitem__(name)


def call(function: loader.Function, args: list[Any], kwargs: dict[str, Any]) -> Any:
    """Between Salt's renderers, text is an open file."""
    data = io.StringIO(args[0]) if kwargs.get("__is_text__") else args[0]
    given = {name: value for name, value in kwargs.items() if name != "__is_text__"}
    result = function(data, *args[1:], renderers=Renderers(), **given)
    if isinstance(result, io.IOBase):
        result.seek(0)
        return result.read()
    return result
