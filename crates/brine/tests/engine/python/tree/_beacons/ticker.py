"""A beacon that remembers its last poll."""


def beacon(config: list) -> list:
    __context__["ticks"] = __context__.get("ticks", 0) + config[0]["step"]
    return [{"ticks": __context__["ticks"]}]
