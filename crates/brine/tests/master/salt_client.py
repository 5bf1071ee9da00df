"""Uses Salt's Python API against the daemons whose configuration files are named, and prints what it saw."""

import json
import sys
from typing import Any

import salt.client
import salt.config
import salt.utils.event

WAIT = 100


def listener(node: str, options: dict[str, Any]) -> Any:
    bus = salt.utils.event.get_event(
        node, sock_dir=options["sock_dir"], opts=options, listen=True
    )
    bus.connect_pub(timeout=WAIT)
    return bus


def main() -> None:
    options = salt.config.client_config(sys.argv[1])
    master = listener("master", options)
    minion = listener("minion", salt.config.minion_config(sys.argv[2]))
    client = salt.client.LocalClient(mopts=options)
    seen: dict[str, Any] = {}

    seen["cmd"] = client.cmd("*", "test.arg", [1], kwarg={"word": "ahoy"})["web"][
        "args"
    ]
    seen["compound"] = client.cmd("web", ["test.ping", "test.echo"], [[], ["x"]])
    seen["retcode"] = client.cmd(
        "role:front", "cmd.run", ["exit 1"], tgt_type="grain", full_return=True
    )["web"]["retcode"]
    seen["slow"] = client.cmd("web", "test.sleep", [2], timeout=1)
    seen["iter"] = [one["web"]["ret"] for one in client.cmd_iter("web", "test.ping")]
    seen["batch"] = [
        one["web"] for one in client.cmd_batch("*", "test.echo", ["y"], batch="1")
    ]
    seen["nobody"] = client.cmd("nobody", "test.ping")

    jid = client.cmd_async("web", "test.echo", ["later"])
    seen["new"] = master.get_event(wait=WAIT, tag=f"salt/job/{jid}/new")["minions"]
    seen["ret"] = master.get_event(wait=WAIT, tag=f"salt/job/{jid}/ret/web")["return"]
    seen["cached"] = client.get_cache_returns(jid)["web"]["ret"]

    client.cmd_async("web", "event.send", ["app/sent"], kwarg={"port": 80})
    seen["sent"] = master.get_event(wait=WAIT, tag="app/sent")["data"]["port"]
    client.cmd_async("web", "event.fire", [{"port": 81}, "app/fired"])
    seen["fired"] = minion.get_event(wait=WAIT, tag="app/fired")["port"]
    master.fire_event({"port": 82}, "app/own")
    seen["own"] = master.get_event(wait=WAIT, tag="app/own")["port"]
    minion.fire_event(
        {"tag": "app/passed", "data": {"port": 83}, "events": None, "pretag": None},
        "fire_master",
    )
    seen["passed"] = master.get_event(wait=WAIT, tag="app/passed")["data"]["port"]
    print("\n" + json.dumps(seen))
    for handle in (client, master, minion):
        handle.destroy()


main()
