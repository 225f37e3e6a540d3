import json
import os
from pathlib import Path

from benchmarks.launch import run_to_end
from benchmarks.rig import SUBTONE
from subtone_workers.cli.main import build_app
from tests.support.forking import launch_forked


def subtone(*arguments, stdin=None):
    """Run a command in a process of its own, and capture its output."""
    command = [*SUBTONE, *map(str, arguments)]
    return run_to_end(launch_forked, command, os.environ, Path.cwd(), stdin or "")


def invoke(*arguments):
    """Run a command in this process, so that its errors are raised and its log can be captured."""
    return build_app()(list(map(str, arguments)), standalone_mode=False)


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def write_lines(name, records):
    Path(name).write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return Path(name)
