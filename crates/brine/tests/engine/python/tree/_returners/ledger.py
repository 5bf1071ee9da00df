"""Appends all that it is given to the file that the option `ledger.path` names."""

import json


def _append(*entry: object) -> None:
    with open(__salt__["config.option"]("ledger.path"), "a") as file:
        file.write(json.dumps(entry) + "\n")


def returner(ret: dict) -> None:
    _append("return", ret["id"], ret["fun"], ret["return"], ret.get("ret_kwargs"))


def save_load(_jid: str, load: dict, minions: object = None) -> None:
    _append("job", load["fun"], minions)


def event_return(events: list) -> None:
    _append("events", [event["tag"] for event in events])
