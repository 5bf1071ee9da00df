"""What returners share."""

from __future__ import annotations

from typing import Any, Mapping

from brine_host.native import call


def get_returner_options(
    virtualname: str,
    ret: Mapping[str, Any] | None = None,
    attrs: Mapping[str, str] | None = None,
    **kwargs: Any,
) -> dict[str, Any]:
    """Each of `attrs` from the job's `ret_kwargs`, its `ret_config`, the options or `defaults`."""
    ret, defaults = ret or {}, kwargs.get("defaults") or {}
    prefixes = [f"{ret['ret_config']}.{virtualname}"] if ret.get("ret_config") else []
    options = {}
    for name, key in (attrs or {}).items():
        for prefix in (*prefixes, virtualname):
            section = call("config.option", prefix)
            value = call("config.option", f"{prefix}.{key}")
            value = section.get(key) if value in (None, "") and isinstance(section, dict) else value
            if value not in (None, ""):
                options[name] = value
                break
        else:
            if name in defaults:
                options[name] = defaults[name]
    return {**options, **(ret.get("ret_kwargs") or {})}
