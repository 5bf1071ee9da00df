"""A device driver that keeps its connection in a global."""

__proxyenabled__ = ["switch"]

CONNECTION = {}


def init(opts: dict) -> None:
    CONNECTION["to"] = opts["id"]


def peer() -> object:
    return CONNECTION.get("to")
