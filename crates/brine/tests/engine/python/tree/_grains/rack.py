"""Grains that build on the core ones."""


def place(grains: dict) -> dict:
    return {"rack": "r1-" + grains["kernel"]}
