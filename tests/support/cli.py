import json
import subprocess
from pathlib import Path

from benchmarks.rig import SUBTONE
from subtone_workers.cli.main import build_app


def subtone(*arguments, stdin=None):
    return subprocess.run([*SUBTONE, *map(str, arguments)], input=stdin, capture_output=True, text=True, check=False)


def invoke(*arguments):
    """Run a command in this process, so that its errors are raised and its log can be captured."""
    return build_app()(list(map(str, arguments)), standalone_mode=False)


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def write_lines(name, records):
    Path(name).write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return Path(name)
