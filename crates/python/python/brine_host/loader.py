"""Loads extensions by Salt's rules, and is `__salt__`, `__states__` and their kin."""

from __future__ import annotations

import contextlib
import importlib.util
import inspect
import logging
import os
import sys
from types import ModuleType
from typing import Any, Callable, Iterator, MutableMapping

from . import errors, native, shared, sources
from .channel import brine
from .sources import Source

log = logging.getLogger(__name__)

PREFIX = "brine_host.loaded"
# Extensions use these as libraries, so they stay in reach when the fallback is off.
_LIBRARIES = ("utils", "serializers")
_HAS_BUILT_INS = ("modules", "states", "runners")

Function = Callable[..., Any]


class Refused(Exception):
    """A module does not load, for the reason given."""


class Unit:
    """What came of loading one source."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.module: ModuleType | None = None
        self.names = [source.stem]
        self.functions: dict[str, Function] = {}
        self.refusal: str | None = None


class Functions:
    """`__salt__.cmd`, whose attributes are functions."""

    def __init__(self, loader: Loader, module: str) -> None:
        self._loader, self._module = loader, module

    def __getattr__(self, name: str) -> Function:
        try:
            return self._loader[f"{self._module}.{name}"]
        except KeyError:
            raise AttributeError(f"'{self._module}.{name}' is not available.") from None


class Loader(MutableMapping[str, Function]):
    """The functions of one kind: the user's own, then Brine's, then the installed ones."""

    has_fallback = True

    def __init__(self, kind: str) -> None:
        self.kind, self.opts = kind, shared.opts
        # Globals that last for one call, such as `__env__`.
        self.variables: dict[str, Any] = {}
        self._built_in: frozenset[str] = frozenset()
        self.forget()

    def forget(self) -> None:
        self._units: dict[str, Unit] = {}
        self._sources: dict[bool, list[Source]] = {}
        self._found: dict[str, Function] = {}

    def sources(self, is_own: bool) -> list[Source]:
        if is_own not in self._sources:
            if is_own:
                self._sources[True] = sources.own(self.kind)
            elif self.has_fallback or self.kind in _LIBRARIES:
                hidden = {source.stem for source in self.sources(True)}
                self._sources[False] = [one for one in sources.installed(self.kind) if one.stem not in hidden]
        return self._sources.get(is_own, [])

    def built_in(self) -> frozenset[str]:
        if not self._built_in and self.kind in _HAS_BUILT_INS:
            self._built_in = frozenset(brine.ask("built_in", kind=self.kind))
        return self._built_in

    def units(self, module: str, is_own: bool) -> Iterator[Unit]:
        """Loads, one by one, the sources that may hold `module`, and yields those that do or would."""
        listed = self.sources(is_own)
        is_taken = False
        for source in self._candidates(listed, module):
            if module in (unit := self._unit(source)).names:
                is_taken = True
                yield unit
        # A name may be computed, and then only running `__virtual__` tells.
        if is_own and not is_taken and not any(name.startswith(module + ".") for name in self.built_in()):
            units = (self._unit(source) for source in listed if source.claims)
            yield from (unit for unit in units if module in unit.names)

    @staticmethod
    def _candidates(listed: list[Source], module: str) -> Iterator[Source]:
        yield from (source for source in listed if source.stem == module)
        yield from (source for source in listed if source.stem != module and module in source.claims)

    def find(self, name: str, is_own: bool) -> Function | None:
        module, _, function = name.partition(".")
        units = self.units(module, is_own)
        return next((unit.functions[function] for unit in units if function in unit.functions), None)

    def module_names(self) -> list[str]:
        """Every name that may be a module's. Installed modules are not loaded for this."""
        names = [name for source in self.sources(True) for name in self._unit(source).names]
        names += (name for source in self.sources(False) for name in (source.stem, *sorted(source.claims)))
        return list(dict.fromkeys(names))

    def obstacle(self, module: str) -> str | None:
        units = [*self.units(module, True), *self.units(module, False)]
        if not units or any(unit.refusal is None for unit in units):
            return None
        reasons = "; ".join(dict.fromkeys(unit.refusal for unit in units if unit.refusal))
        return f"'{module}' __virtual__ returned False{': ' if reasons else ''}{reasons}"

    def missing_fun_string(self, name: str) -> str:
        return self.obstacle(name.partition(".")[0]) or f"'{name}' is not available."

    def value(self) -> Loader:
        return self

    def __getitem__(self, name: str) -> Function:
        if name not in self._found:
            if not isinstance(name, str) or "." not in name:
                raise KeyError(name)
            found = self.find(name, True)
            if found is None and name in self.built_in():
                # Not remembered: the user's module of this name may be loading at this moment.
                return native.Function(self.kind, name)
            found = found or self.find(name, False) or self._from_shim(name)
            if found is None:
                raise KeyError(name)
            self._found[name] = found
        return self._found[name]

    def _from_shim(self, name: str) -> Function | None:
        module, _, function = name.partition(".")
        if self.kind not in _LIBRARIES or hasattr(importlib.import_module("salt"), "__file__"):
            return None
        try:
            return getattr(importlib.import_module(f"salt.{self.kind}.{module}"), function, None)
        except ImportError:
            return None

    def __setitem__(self, name: str, function: Function) -> None:
        self._found[name] = function

    def __delitem__(self, name: str) -> None:
        del self._found[name]

    def __iter__(self) -> Iterator[str]:
        names = {*self.built_in(), *self._found}
        for source in (*self.sources(True), *self.sources(False)):
            unit = self._unit(source)
            names.update(f"{module}.{function}" for module in unit.names for function in unit.functions)
        return iter(sorted(names))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:
        return self.kind != "proxy" or "proxy" in shared.opts

    def __deepcopy__(self, _memo: object) -> Loader:
        return self

    def __getattr__(self, module: str) -> Functions:
        if module.startswith("_") or not (
            any(name.startswith(module + ".") for name in self.built_in())
            or any(unit.functions for is_own in (True, False) for unit in self.units(module, is_own))
        ):
            raise AttributeError(module)
        return Functions(self, module)

    @contextlib.contextmanager
    def scope(self, variables: dict[str, Any]) -> Iterator[None]:
        """Gives every module of this kind more globals, for one call."""
        outer = self.variables
        self._set_variables(variables)
        try:
            yield
        finally:
            self._set_variables(outer)

    def _set_variables(self, variables: dict[str, Any]) -> None:
        self.variables = variables
        for unit in list(self._units.values()) if variables else ():
            if unit.module:
                vars(unit.module).update(variables)

    def _unit(self, source: Source) -> Unit:
        # The channel's lock, as loading talks to Brine and two locks could be taken in either order.
        with brine.turn:
            unit = self._units.get(source.path)
            if unit is None:
                # Listed before it loads, and empty, for a `__virtual__` that asks after its own name.
                unit = self._units[source.path] = Unit(source)
                self._load(unit)
            return unit

    def _load(self, unit: Unit) -> None:
        source = unit.source
        try:
            module = unit.module = self._execute(source)
            self._admit(module, unit)
            unit.functions = self._functions(module, source.stem)
        except Refused as refusal:
            unit.refusal = str(refusal)
            log.debug("%s did not load: %s", source.path, refusal)
        except (Exception, SystemExit) as error:
            unit.names += sorted(source.claims) if unit.module is None else ()
            unit.refusal = f"{error}. {hint}" if (hint := errors.advice(error)) else str(error)
            level = logging.ERROR if source.is_own else logging.DEBUG
            log.log(level, "Failed to import %s:\n%s", source.path, errors.user_traceback(error))

    def _execute(self, source: Source) -> ModuleType:
        name = f"{PREFIX}.{'ext' if source.is_own else 'int'}.{self.kind}.{source.stem}"
        spec = importlib.util.spec_from_file_location(name, source.path)
        module = importlib.util.module_from_spec(spec)  # type: ignore[arg-type]
        sys.modules[name] = module
        given = {**globals_of(self.kind), **self.variables}
        vars(module).update(given)
        # A user's module may import the files beside it.
        beside = [os.path.dirname(source.path)] if source.is_own else []
        sys.path += beside
        try:
            spec.loader.exec_module(module)  # type: ignore[union-attr]
        finally:
            for folder in set(beside).intersection(sys.path):
                sys.path.remove(folder)
        # A module may assign `__opts__` to declare defaults for its options.
        if type(defaults := vars(module).get("__opts__")) is dict:
            shared.opts.update({**defaults, **shared.opts})
        vars(module).update(given)
        return module

    def _admit(self, module: ModuleType, unit: Unit) -> None:
        """Runs `__init__` and `__virtual__`, and settles the module's names."""
        members = vars(module)
        if inspect.isfunction(members.get("__init__")):
            members["__init__"](shared.opts)
        if inspect.isfunction(members.get("__virtual__")):
            unit.names = [members.get("__virtualname__", unit.source.stem), unit.source.stem]
            try:
                verdict = members["__virtual__"]()
            except Exception as error:
                log.log(logging.ERROR if unit.source.is_own else logging.DEBUG, errors.user_traceback(error))
                raise Refused(
                    f"Exception raised when processing __virtual__ function for {unit.source.path}. "
                    f"Module will not be loaded: {error}"
                ) from error
            verdict, *reason = verdict if isinstance(verdict, tuple) else (verdict,)
            if not verdict:
                raise Refused(str(reason[0]) if reason and reason[0] is not None else "")
            unit.names = [
                members.get("__virtualname__", verdict if isinstance(verdict, str) else unit.names[0])
            ]
        unit.names += members.get("__virtual_aliases__", ())
        proxy = shared.opts.get("proxy", {})
        must_be_enabled = (
            self.kind in ("grains", "proxy") and isinstance(proxy, dict) and "proxytype" in proxy
        )
        if must_be_enabled and {"*", proxy["proxytype"]}.isdisjoint(members.get("__proxyenabled__", ())):
            raise Refused("not a proxy_minion enabled module")
        if shared.opts.get("proxyid") and not unit.source.is_own and self._is_for_host(members, unit):
            raise Refused("it would act on the proxy's own host. See the option proxy_host_functions.")

    def _is_for_host(self, members: dict[str, Any], unit: Unit) -> bool:
        """Whether an installed module must be kept from a device's jobs."""
        enabled, name = members.get("__proxyenabled__", ()), unit.names[0]
        allowed = shared.opts.get("proxy_host_functions") or ()
        if (
            self.kind not in ("modules", "states")
            or (shared.opts.get("proxy") or {}).get("proxytype") in enabled
            or not {"*", f"{name}.*"}.isdisjoint([allowed] if isinstance(allowed, str) else allowed)
        ):
            return False
        if any(known.startswith(name + ".") for known in self.built_in()):
            return True
        # States do not declare it. Those of other modules act through `__salt__`, which is guarded.
        return self.kind == "modules" and "*" not in enabled

    def _functions(self, module: ModuleType, stem: str) -> dict[str, Function]:
        members, found = vars(module), {}
        for name in members.get("__load__") or members.get("__all__") or sorted(members):
            function = members.get(name)
            if name.startswith("_") or not inspect.isfunction(function):
                continue
            # What it merely imported is not its own, but a utility may gather functions from elsewhere.
            if self.kind == "utils" or str(function.__module__).startswith(PREFIX):
                if name in members.get("__outputter__", ()):
                    vars(function)["__outputter__"] = members["__outputter__"][name]
                found[f"{stem}.{members.get('__func_alias__', {}).get(name, name)}"] = function
        depends = getattr(sys.modules.get("salt.utils.decorators"), "Depends", None)
        if depends:
            depends.enforce_dependencies(found, self.kind, stem)
        return {name[len(stem) + 1 :]: function for name, function in found.items()}


_loaders: dict[str, Loader] = {}


def of(kind: str) -> Loader:
    if kind not in _loaders:
        _loaders[kind] = Loader(kind)
    return _loaders[kind]


def forget(spared: str | None = None) -> None:
    """Has all but one kind load afresh, and with them whatever was imported from the user's folders."""
    paths = [one.path for loader in _loaders.values() for one in loader._sources.get(True, ())]
    folders = tuple(os.path.join(folder, "") for folder in (*map(os.path.dirname, paths), *utils_folders()))
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
        is_stale = name.startswith(PREFIX) or (isinstance(file, str) and file.startswith(folders))
        if is_stale and f".{spared}." not in name:
            del sys.modules[name]
    for kind, loader in _loaders.items():
        if kind != spared:
            loader.forget()
    sources.forget()


def utils_folders() -> list[str]:
    synced = os.path.join(shared.opts["extension_modules"], "utils")
    return [*(shared.opts.get("utils_dirs") or ()), synced]


def globals_of(kind: str) -> dict[str, Any]:
    given = {
        "__context__": shared.context,
        "__file_client__": native.FileClient(),
        "__grains__": shared.grains,
        "__opts__": shared.opts,
        "__pillar__": shared.pillar,
        "__proxy__": of("proxy"),
        "__salt__": of("runners" if kind == "runners" else "modules"),
        "__utils__": of("utils"),
    }
    if kind in ("states", "renderers"):
        given.update(__states__=of("states"), __serializers__=of("serializers"))
    elif kind == "pillar":
        given.update(__ext_pillar__=Named(of("pillar"), "ext_pillar"))
    elif kind == "proxy":
        given.update(__ret__=of("returners"))
    return given


class Named:
    """The one function that matters in each module of a kind, by the module's name."""

    def __init__(self, loader: Loader, function: str) -> None:
        self.loader, self.function = loader, function

    def __contains__(self, name: str) -> bool:
        return f"{name}.{self.function}" in self.loader

    def __getitem__(self, name: str) -> Function:
        return self.loader[f"{name}.{self.function}"]

    def get(self, name: str, default: Any = None) -> Any:
        try:
            return self[name]
        except KeyError:
            return default
