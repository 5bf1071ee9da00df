"""A module that declines to load."""


def __virtual__() -> tuple:
    return False, "it needs a mainframe"


def hello() -> None:
    pass
