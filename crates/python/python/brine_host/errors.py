"""Exceptions, to and from Brine's errors."""

from __future__ import annotations

import builtins
import importlib
import sys
import traceback

# Salt reports these by their text alone. Each is listed with the name that Brine has for it.
_PLAIN = {
    "CommandExecutionError": "CommandExecutionError",
    "CommandNotFoundError": "CommandExecutionError",
    "SaltInvocationError": "SaltInvocationError",
    "SaltRenderError": "SaltRenderError",
}


def _is_ours(filename: str) -> bool:
    return filename.startswith(("brine:brine_host", "<frozen importlib"))


def advice(error: BaseException) -> str:
    """What to install, if that is what is wrong."""
    if not isinstance(error, ImportError) or not error.name:
        return ""
    package = error.name.partition(".")[0]
    if package == "salt" and not hasattr(sys.modules.get("salt"), "__file__"):
        return f"Brine's stand-in for Salt lacks this. Install Salt: {sys.executable} -m pip install salt"
    if isinstance(error, ModuleNotFoundError):
        return f"Install the package that provides '{package}' for {sys.executable}."
    return ""


def user_traceback(error: BaseException) -> str:
    """The traceback, less the host's own frames."""
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if not _is_ours(frame.filename)]
    heading = "" if report.stack else "Traceback (most recent call last):\n"
    return f"{heading}{''.join(report.format())}{advice(error)}".rstrip()


def describe(error: BaseException, is_state: bool) -> tuple[str, str]:
    """The kind and message of Brine's error."""
    if is_state:
        return "CommandExecutionError", f"An exception occurred in this state: {user_traceback(error)}"
    for base in type(error).__mro__:
        if base.__module__ == "salt.exceptions" and base.__name__ in _PLAIN:
            return _PLAIN[base.__name__], str(error)
    frames = traceback.extract_tb(error.__traceback__)
    if isinstance(error, TypeError) and all(_is_ours(frame.filename) for frame in frames):
        return "TypeError", str(error)  # The arguments did not fit, and the function never began.
    return "ValueError", user_traceback(error)


def revive(kind: str, message: str) -> Exception:
    found = getattr(builtins, kind, None)
    if found is None:
        exceptions = importlib.import_module("salt.exceptions")
        found = getattr(exceptions, kind, exceptions.SaltRenderError)
    error: Exception = found(message)
    return error
