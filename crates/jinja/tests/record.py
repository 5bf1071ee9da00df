"""Records what Jinja2 makes of each case in cases/. Run it with a Python that has Salt installed.

A case file has these lines, in which ¶ is a newline, → a tab and ␍ a carriage return:

    # comment
    @ {"trim_blocks": true}     the options of the cases that follow
    + name text                 a file that the cases may load
    > template
    = "output"                  recorded, as JSON
    ! Kind line "message"       recorded
    !? Kind line                recorded for a case written as `>?`, whose message is Python's own
"""

import json
import pathlib
import sys
import traceback

import jinja2
import jinja2.sandbox
from salt.utils.jinja import SerializerExtension

KINDS = [
    (jinja2.TemplateNotFound, "NotFound"),
    (jinja2.TemplateSyntaxError, "Syntax"),
    (jinja2.UndefinedError, "Undefined"),
    (jinja2.exceptions.SecurityError, "Security"),
    (jinja2.TemplateRuntimeError, "Render"),
    (Exception, "Runtime"),
]


def outcome(template, options, files, exact):
    options = dict(options)
    lenient = options.pop("allow_undefined", False)
    environment = jinja2.sandbox.SandboxedEnvironment(
        extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols", SerializerExtension],
        undefined=jinja2.Undefined if lenient else jinja2.StrictUndefined,
        loader=jinja2.DictLoader(files),
        **options,
    )
    environment.finalize = None
    environment.globals["site"] = {"name": "hq", "racks": [1, 2]}
    try:
        return "= " + json.dumps(environment.from_string(template).render(user="ann"), ensure_ascii=False)
    except Exception as error:  # noqa: BLE001 (any error is an answer to record)
        kind = next(name for base, name in KINDS if isinstance(error, base))
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == "<template>"]
        line = error.lineno if kind == "Syntax" else lines[-1] if lines else 1
        message = error.message if isinstance(error, jinja2.TemplateError) else str(error)
        return f"! {kind} {line} {json.dumps(message, ensure_ascii=False)}" if exact else f"!? {kind} {line}"


def record(path):
    lines, options, files = [], {}, {}
    for line in path.read_text().splitlines():
        mark, _, rest = line.partition(" ")
        text = rest.translate(str.maketrans("¶→␍", "\n\t\r"))
        if mark not in ("=", "!", "!?"):
            lines.append(line)
        if mark == "@":
            options = json.loads(rest)
        elif mark == "+":
            name, _, files[name] = text.partition(" ")
        elif mark in (">", ">?"):
            lines.append(outcome(text, options, files, exact=mark == ">"))
    path.write_text("\n".join(lines) + "\n")


for case_file in sys.argv[1:] or sorted(pathlib.Path(__file__).parent.glob("cases/*.txt")):
    record(pathlib.Path(case_file))
