"""The conversation with Brine. Either side may answer a request with requests of its own."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from typing import Any, BinaryIO, Callable, NoReturn

from . import codec, errors, shared


def leave() -> NoReturn:
    """Brine has gone. Threads that an extension left running must not keep this process."""
    with contextlib.suppress(Exception):
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(0)


class Channel:
    reader: BinaryIO
    # Sees each message from Brine before it is acted on.
    prepare: Callable[[dict[str, Any]], None]
    # Makes the reply to a request.
    answer: Callable[[dict[str, Any]], dict[str, Any]]

    def __init__(self) -> None:
        self.pid = os.getpid()
        # Held by the thread that waits for Brine, since an extension may call from several.
        self.turn = threading.RLock()
        self.pen = threading.RLock()

    def is_open(self) -> bool:
        return self.pid == os.getpid()

    def write(self, line: bytes) -> None:
        rest = memoryview(line)
        with self.pen:
            try:
                while rest:
                    rest = rest[os.write(self.reader.fileno(), rest) :]
            except OSError:
                leave()

    def receive(self) -> dict[str, Any]:
        try:
            line = self.reader.readline()
        except OSError:
            leave()
        if not line.endswith(b"\n"):
            leave()
        message = codec.decode(line)
        self.prepare(message)
        return message

    def reply(self, message: dict[str, Any]) -> None:
        if not self.is_open():
            leave()  # An extension forked, and both halves returned.
        try:
            line = codec.encode({**message, **shared.give()})
        except Exception as error:
            why = f"The result cannot be passed to Brine: {type(error).__name__}: {error}"
            line = codec.encode({"op": "raise", "kind": "CommandExecutionError", "message": why})
        self.write(line)

    def serve(self) -> NoReturn:
        self.turn.acquire()
        while True:
            request = self.receive()
            self.turn.release()
            message = self.answer(request)
            if self.is_open():
                self.turn.acquire()
            self.reply(message)

    def exchange(self, op: str, **fields: Any) -> dict[str, Any]:
        if not self.is_open():
            raise RuntimeError("Brine's functions cannot be called from a forked process")
        with self.turn:
            self.write(codec.encode({"op": op, **fields, **shared.give()}))
            while (message := self.receive())["op"] not in ("return", "raise"):
                self.reply(self.answer(message))
        if message["op"] == "raise":
            raise errors.revive(message["kind"], message["message"])
        return message

    def ask(self, op: str, **fields: Any) -> Any:
        return self.exchange(op, **fields)["value"]


brine = Channel()
