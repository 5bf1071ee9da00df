"""The job's own loaders, whatever options are given."""

from __future__ import annotations

from typing import Any

from brine_host import loader, rendering, shared


def minion_mods(*_args: Any, **_kwargs: Any) -> loader.Loader:
    return loader.of("modules")


def states(*_args: Any, **_kwargs: Any) -> loader.Loader:
    return loader.of("states")


def utils(*_args: Any, **_kwargs: Any) -> loader.Loader:
    return loader.of("utils")


def serializers(*_args: Any, **_kwargs: Any) -> loader.Loader:
    return loader.of("serializers")


def render(*_args: Any, **_kwargs: Any) -> rendering.Renderers:
    return rendering.Renderers()


def grains(*_args: Any, **_kwargs: Any) -> dict[str, Any]:
    return shared.grains
