"""Rewrites the results in a case file with Python 3.11's. Each line is `[function, arguments..., result]`.

    python record.py it/cases.jsonl
"""

import fnmatch
import json
import re
import shlex
import sys
import warnings


def spans(found):
    return found and [found.group(group) for group in range(found.re.groups + 1)]


FUNCTIONS = {
    "search": lambda pattern, text: spans(re.search(pattern, text)),
    "match": lambda pattern, text: spans(re.match(pattern, text)),
    "fullmatch": lambda pattern, text: spans(re.fullmatch(pattern, text)),
    "findall": re.findall,
    "split": re.split,
    "sub": re.sub,
    "sub bytes": lambda *texts: re.sub(*(text.encode() for text in texts)),
    "fnmatch": fnmatch.fnmatchcase,
    "shell split": shlex.split,
    "shell quote": shlex.quote,
    "int": int,
    "float": float,
    "round": round,
    "format": format,
    "percent": lambda template, value: template % value,
}


def rewrite(line):
    name, *arguments, _ = json.loads(line)
    try:
        result = repr(FUNCTIONS[name](*arguments))
    except Exception as error:  # noqa: BLE001 (any error is an answer to record)
        result = f"! {error}"
    return json.dumps([name, *arguments, result], ensure_ascii=False) + "\n"


warnings.simplefilter("ignore")
with open(sys.argv[1], encoding="utf-8") as file:
    lines = [rewrite(line) for line in file]
with open(sys.argv[1], "w", encoding="utf-8") as file:
    file.writelines(lines)
