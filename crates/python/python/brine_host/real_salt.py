"""Fits an installed Salt to this host, piece by piece as extensions import it."""

from __future__ import annotations

import logging
import re
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType, SimpleNamespace
from typing import Any, Sequence

from . import loader, logs, native, shared

_EXTENSION = re.compile(
    r"(?:salt|saltext\.\w+)\.(modules|states|returners|renderers|pillar|runners|proxy)\.\w+"
)


def enter() -> None:
    """Gives the globals that are imported from `salt.loader.dunder` their values."""
    variable = getattr(sys.modules.get("salt.loader.context"), "loader_ctxvar", None)
    if variable is not None:
        stand_in = SimpleNamespace(
            pack=loader.globals_of("states"),
            pack_self=None,
            parent_loader=None,
            opts=shared.opts,
            missing_fun_string=loader.of("modules").missing_fun_string,
        )
        variable.set(stand_in)


def _share_connection(module: ModuleType) -> None:
    original = module.get_file_client

    def get_file_client(opts: Any, pillar: bool = False, **kwargs: Any) -> Any:
        has_other_roots = opts.get("file_roots") != shared.opts.get("file_roots")
        return original(opts, pillar, **kwargs) if pillar or has_other_roots else native.FileClient()

    vars(module)["get_file_client"] = get_file_client


class _Adapting(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        level = logging.root.level
        super().exec_module(module)
        if self.name == "salt._logging":
            logs.configure(level)
        elif self.name == "salt.loader.context":
            enter()
        elif self.name == "salt.fileclient":
            _share_connection(module)
        elif match := _EXTENSION.fullmatch(self.name):
            for name, value in loader.globals_of(match[1]).items():
                vars(module).setdefault(name, value)


class Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in (
            "salt._logging",
            "salt.loader.context",
            "salt.fileclient",
        ) and not _EXTENSION.fullmatch(name):
            return None
        spec = PathFinder.find_spec(name, path, target)
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Adapting(name, spec.loader.path)
        return spec
