"""A source of top data."""


def top(opts: dict, **_kwargs: object) -> dict:
    return {"base": ["for_" + opts["id"]]}
