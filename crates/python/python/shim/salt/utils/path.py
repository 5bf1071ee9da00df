"""Paths and programs."""

from __future__ import annotations

import os
import shutil
from os import readlink as readlink
from os import walk
from os.path import islink as islink
from typing import Iterable

os_walk = walk
_USUAL = "/sbin:/bin:/usr/sbin:/usr/bin:/usr/local/sbin:/usr/local/bin"


def which(exe: str | None = None) -> str | None:
    return shutil.which(exe, path=f"{os.environ.get('PATH') or _USUAL}:{_USUAL}") if exe else None


def which_bin(exes: Iterable[str]) -> str | None:
    return next(filter(None, map(which, exes)), None)


def join(*parts: str) -> str:
    """Unlike `os.path.join`, a later part that is absolute does not replace the earlier ones."""
    return (
        os.path.normpath(os.path.join(parts[0], *(part.lstrip("/") for part in parts[1:]))) if parts else ""
    )
