"""Rewrites the results in case files with Salt's. Run it with the Python that Salt 3008.4 is installed in.

    python record.py it/cases/*.txt
"""

import os
import sys
import time

import salt.utils.templates

ARROW = " ⟹ "


def result(case):
    statements, end, expression = case.rpartition("%} ")
    seen = []
    context = {"opts": {}, "saltenv": None, "record": lambda value: seen.append(repr(value))}
    try:
        salt.utils.templates.render_jinja_tmpl(f"{statements}{end}{{% do record({expression}) %}}", context)
    except Exception as error:  # noqa: BLE001 (any error is an answer to record)
        return "! " + str(error.__context__ or error).partition("\n")[0]
    return seen[0]


def rewrite(line):
    case, _, old = line.partition(ARROW)
    if not line or line.startswith("#"):
        return line
    new = result(case)
    # A bare "!" stands for an error in other words than Salt's.
    return case + ARROW + ("!" if old == "!" and new.startswith("!") else new.rstrip())


os.environ["TZ"] = "UTC"
time.tzset()
for path in sys.argv[1:]:
    with open(path, encoding="utf-8") as file:
        lines = [rewrite(line) for line in file.read().split("\n")]
    with open(path, "w", encoding="utf-8") as file:
        file.write("\n".join(lines))
