"""Reached both by `import` and through `__utils__`."""


def double(number: int) -> int:
    return number * 2
