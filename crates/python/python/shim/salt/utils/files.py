"""Files."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
import tempfile
from typing import IO, Any, Iterator


def fopen(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> IO[Any]:
    """Text is UTF-8, and its line ends are left as they are."""
    if "b" not in mode:
        kwargs = {"encoding": "utf-8", "newline": "", **kwargs}
    return open(file, mode, *args, **kwargs)


@contextlib.contextmanager
def flopen(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Iterator[IO[Any]]:
    with fopen(file, mode, *args, **kwargs) as opened:
        fcntl.flock(opened, fcntl.LOCK_EX if opened.writable() else fcntl.LOCK_SH)
        yield opened


@contextlib.contextmanager
def set_umask(mask: int | None) -> Iterator[None]:
    outer = None if mask is None else os.umask(mask)
    try:
        yield
    finally:
        if outer is not None:
            os.umask(outer)


def mkstemp(*args: Any, close_fd: bool = True, **kwargs: Any) -> Any:
    descriptor, path = tempfile.mkstemp(*args, **{"prefix": "__salt.tmp.", **kwargs})
    if not close_fd:
        return descriptor, path
    os.close(descriptor)
    return path


def remove(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.remove(path)


def safe_rm(tgt: str) -> None:
    with contextlib.suppress(OSError):
        os.remove(tgt)


def rm_rf(path: str) -> None:
    (shutil.rmtree if os.path.isdir(path) and not os.path.islink(path) else os.remove)(path)


def is_empty(filename: str) -> bool:
    return os.path.exists(filename) and os.path.getsize(filename) == 0


def normalize_mode(mode: Any) -> str | None:
    return None if mode is None else str(mode).replace("0o", "0").strip("\"'").lstrip("0").zfill(4)
