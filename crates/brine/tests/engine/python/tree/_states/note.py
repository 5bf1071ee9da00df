"""A state module with each of the hooks."""


def _result(name: str, comment: str, **changes: object) -> dict:
    return {"name": name, "result": True, "comment": comment, "changes": changes}


def mod_init(low: dict) -> bool:
    __context__.setdefault("first", []).append(low["__id__"])
    return True


def written(name: str, text: str) -> dict:
    """Has a native state do the work."""
    return __states__["file.managed"](name, contents=text.upper(), makedirs=True)


def placed(name: str) -> dict:
    seen = [__env__, __low__["__sls__"], __context__["first"], len(__running__), len(__lowstate__)]
    return _result(name, f"{seen} test={bool(__opts__['test'])}")


def met(name: str, folder: str, other: str) -> dict:
    return {**_result(name, ""), "result": __salt__["kit.meet"](folder, name, other)}


def broken(name: str) -> dict:
    return {}[name]


def crashed(name: str) -> dict:
    return __salt__["kit.crash"]()


def mod_watch(name: str, sfun: str = "", **_kwargs: object) -> dict:
    return _result(name, f"{sfun} reacted", reacted=True)


def gathered(name: str, also: tuple = (), **_kwargs: object) -> dict:
    return _result(name, " ".join([name, *also]))


def mod_aggregate(low: dict, chunks: list, running: dict) -> dict:
    for chunk in chunks:
        is_pending = "__agg__" not in chunk and __utils__["state.gen_tag"](chunk) not in running
        if is_pending and chunk["fun"] == "gathered" and chunk["name"] != low["name"]:
            chunk["__agg__"] = True
            low.setdefault("also", []).append(chunk["name"])
    return low
