"""Records what Salt answers to each line of calls.txt, with a master and two minions of its own.

Usage, as root in a sandbox: record.py SALT_BIN > recorded.jsonl
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
BIN = Path(sys.argv[1])


def start(root: Path, role: str, options: dict[str, object]) -> subprocess.Popen[bytes]:
    root.mkdir()
    (root / role).write_text(
        json.dumps({"root_dir": str(root), "master": "127.0.0.1", **options})
    )
    command = [BIN / f"salt-{role}", "-c", root]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True)


def run(root: Path, tool: str, words: list[str]) -> tuple[int, object]:
    done = subprocess.run(
        [BIN / tool, "-c", root, "--out=json", *words],
        capture_output=True,
        text=True,
        check=False,
    )
    # Some runners print their progress first.
    starts = [0] + [at + 1 for at, c in enumerate(done.stdout) if c == "\n"]
    for at in starts:
        try:
            return done.returncode, json.loads(done.stdout[at:])
        except ValueError:
            continue
    return done.returncode, None


def main() -> None:
    scratch = Path(tempfile.mkdtemp())
    master = scratch / "master"
    roots = {
        "file_roots": {"base": [str(HERE / "states")]},
        "pillar_roots": {"base": [str(HERE / "pillar")]},
    }
    own = {
        "id": "boss",
        "interface": "127.0.0.1",
        "auto_accept": True,
        "timeout": 120,
        "ticket": {"queue": "ops"},
    }
    daemons = [start(master, "master", {**roots, **own, "worker_threads": 3})]
    mine = {"test.echo": ["mined"], "test.ping": []}
    for name, role in [("db1", "db"), ("web1", "web")]:
        options = {
            "id": name,
            "grains": {"role": role},
            "mine_functions": mine,
            "enable_fqdns_grains": False,
        }
        daemons.append(start(scratch / name, "minion", options))
    try:
        while run(master, "salt", ["-t", "10", "--static", "*", "test.ping"])[1] != {
            "db1": True,
            "web1": True,
        }:
            pass
        for line in (HERE / "calls.txt").read_text().splitlines():
            code, result = run(master, "salt-run", line.split())
            print(
                json.dumps({"call": line, "code": code, "result": result}), flush=True
            )
    finally:
        for daemon in daemons:
            os.killpg(daemon.pid, signal.SIGKILL)


main()
