"""An execution module whose name is not its file's."""

import datetime
import logging
import os
import time

import salt.exceptions
from salt.utils.decorators import depends

try:
    import helpers
except ImportError:  # Not every test syncs `_utils`.
    helpers = None

log = logging.getLogger(__name__)

__virtualname__ = "kit"
__func_alias__ = {"list_": "list"}
__outputter__ = {"list_": "txt"}


def __virtual__() -> str:
    return __virtualname__


def list_(first: object, second: object = 2, *rest: object) -> list:
    """Returns its arguments."""
    return [first, second, *rest]


def globals_seen() -> dict:
    return {
        "id": [__opts__["id"], __grains__["id"]],
        "pillar": __pillar__.get("colour"),
        "utils": [__utils__["helpers.double"](2), helpers.double(3)],
        "native": __salt__["cmd.run"]("echo native"),
        "has": ["test.ping" in __salt__, "kit.list" in __salt__, "kit.list_" in __salt__],
    }


def count() -> int:
    __context__["count"] = __context__.get("count", 0) + 1
    return __context__["count"]


def descend(depth: int) -> list:
    """Goes through a native function and a template on each step."""
    if not depth:
        return [count()]
    text = f"{{{{ salt['kit.descend']({depth - 1}) | json }}}}"
    return [count(), *__salt__["slsutil.renderer"](string=text, default_renderer="jinja|json")]


def extend(settings: dict) -> None:
    settings["ports"].append(443)
    __salt__["defaults.merge"](settings, {"merged": True})
    __grains__["touched"] = True


def odd_values() -> list:
    values = [b"\xff", (1, 2), {3}, {4: None, "\0": 5}, 2**70, float("inf"), "é\n"]
    moment = datetime.datetime.fromisoformat("2024-01-31T12:00:00")
    return [repr(__salt__["test.arg"](value)["args"][0]) for value in (*values, moment)]


def catch() -> str:
    try:
        return __salt__["test.raise_exception"]("salt.exceptions.CommandExecutionError", "from below")
    except salt.exceptions.CommandExecutionError as error:
        return f"caught {error}"


def refuse() -> None:
    raise salt.exceptions.CommandExecutionError("not today")


def divide() -> float:
    return 1 / 0


def exit_with(code: int) -> str:
    __context__["retcode"] = code
    return "done"


@depends("absent_library")
def withheld() -> None:
    pass


def chatter() -> str:
    print("printed")
    os.system("echo by a child; cat")
    log.warning("logged %s", "here")
    return "said"


def crash() -> None:
    os._exit(3)


def pid() -> int:
    return os.getpid()


def litter() -> list:
    found = [os.environ.get("LITTER"), os.getcwd() == "/dev", count()]
    os.environ["LITTER"] = "left"
    os.chdir("/dev")
    return found


def meet(folder: str, me: str, other: str) -> bool:
    """Returns true only if another call is under way at the same time."""
    os.makedirs(os.path.join(folder, me), exist_ok=True)
    deadline = time.monotonic() + 120
    while not os.path.exists(os.path.join(folder, other)) and time.monotonic() < deadline:
        time.sleep(0.02)
    return os.path.exists(os.path.join(folder, other))
