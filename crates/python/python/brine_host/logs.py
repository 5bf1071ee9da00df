"""Python's logging, sent to Brine's log."""

from __future__ import annotations

import logging
from typing import Any

from . import codec
from .channel import brine

GARBAGE, TRACE, PROFILE = 1, 5, 15


class Forwarder(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            if brine.is_open():
                brine.write(codec.encode({"op": "log", "level": record.levelno, "text": self.format(record)}))
        except Exception:
            self.handleError(record)


class Logger(logging.Logger):
    """Has the levels and keywords that Salt adds."""

    def garbage(self, message: object, *args: Any, **kwargs: Any) -> None:
        self.log(GARBAGE, message, *args, **kwargs)

    def trace(self, message: object, *args: Any, **kwargs: Any) -> None:
        self.log(TRACE, message, *args, **kwargs)

    def profile(self, message: object, *args: Any, **kwargs: Any) -> None:
        self.log(PROFILE, message, *args, **kwargs)

    def _log(self, *args: Any, **kwargs: Any) -> None:
        kwargs.pop("once", None)
        level = kwargs.pop("exc_info_on_loglevel", None)
        if isinstance(level, int) and self.isEnabledFor(level):
            kwargs["exc_info"] = True
        super()._log(*args, **kwargs)


_FORWARDER = Forwarder()


def configure(level: int) -> None:
    """Also undoes what importing Salt, or an earlier job, did to the root logger."""
    if logging.getLoggerClass() is logging.Logger:
        logging.setLoggerClass(Logger)
    logging.root.handlers[:] = [_FORWARDER]
    if logging.root.level != level:
        logging.root.setLevel(level)
