"""Reaches a device through its driver."""


def peer() -> object:
    return __proxy__["switch.peer"]()
