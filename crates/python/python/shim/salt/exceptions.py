"""The exceptions that extensions raise and catch."""

from __future__ import annotations

import json
from typing import Any


class SaltException(Exception):
    def __init__(self, message: Any = "") -> None:
        self.message = self.strerror = str(message)
        super().__init__(self.message)


class CommandExecutionError(SaltException):
    """`info` is shown after the message. States report its `changes` as their own."""

    def __init__(self, message: Any = "", info: Any = None) -> None:
        self.error = text = str(message)
        self.info = info
        self.strerror_without_changes = text
        if info:
            lead = text + ("" if text.endswith((".", "?", "!")) else ".") + " Additional info follows:\n\n"
            rest = (
                {key: item for key, item in info.items() if key != "changes"}
                if isinstance(info, dict)
                else info
            )
            self.strerror_without_changes = lead + json.dumps(rest, indent=4, default=str) if rest else text
            text = lead + json.dumps(info, indent=4, default=str)
        super().__init__(text)


class ArgumentValueError(CommandExecutionError):
    pass


class CheckError(CommandExecutionError):
    pass


class CommandNotFoundError(SaltException):
    pass


class FileLockError(SaltException):
    pass


class LoaderError(SaltException):
    pass


class MinionError(SaltException):
    pass


class NotImplemented(SaltException):
    pass


class PkgParseError(SaltException):
    pass


class SaltClientError(SaltException):
    pass


class SaltConfigurationError(SaltException):
    pass


class SaltInvocationError(SaltException, TypeError):
    pass


class SaltMasterError(SaltException):
    pass


class SaltRenderError(SaltException):
    pass


class SaltReqTimeoutError(SaltException):
    pass


class SaltRunnerError(SaltException):
    pass


class TimedProcTimeoutError(SaltException):
    pass


class TimeoutError(SaltException):
    pass
