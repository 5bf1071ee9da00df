"""What `mod_aggregate` needs."""

from __future__ import annotations

from typing import Any, Mapping


def gen_tag(low: Mapping[str, Any]) -> str:
    """A state's key in `__running__`."""
    return "_|-".join(str(low[part]) for part in ("state", "__id__", "name", "fun"))
