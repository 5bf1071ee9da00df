"""A renderer from text to text."""

import io


def render(
    data: io.StringIO, saltenv: str = "base", sls: str = "", argline: str = "", **_kwargs: object
) -> object:
    return io.StringIO(data.read().replace("WORD", f"{argline}-{saltenv}-{sls}"))
