import json
import subprocess
from pathlib import Path

from benchmarks.rig import SUBTONE


def subtone(*arguments, stdin=None):
    return subprocess.run([*SUBTONE, *map(str, arguments)], input=stdin, capture_output=True, text=True, check=False)


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def write_lines(name, records):
    Path(name).write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return Path(name)
