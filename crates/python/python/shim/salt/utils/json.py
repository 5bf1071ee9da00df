"""JSON that keeps non-ASCII text as it is."""

from __future__ import annotations

import json
from json import JSONDecodeError as JSONDecodeError
from json import load as load
from json import loads as loads
from typing import IO, Any


def dumps(obj: Any, **kwargs: Any) -> str:
    kwargs.setdefault("ensure_ascii", False)
    return json.dumps(obj, **kwargs)


def dump(obj: Any, fp: IO[str], **kwargs: Any) -> None:
    fp.write(dumps(obj, **kwargs))
