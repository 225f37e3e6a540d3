"""Questions to stream, workers to label them, and ways to read what came out."""

import sys
from pathlib import Path

from typer.testing import CliRunner

from subtone_schemas.errors import SubtoneError
from subtone_workers.cli.main import build_app
from subtone_workers.core.records.dead_letters import facts_of

FAULTY = (sys.executable, str(Path(__file__).with_name("faulty_worker.py")))
TRIGGER = ("key0", {"id": "100", "title": "TRIGGER a secret that must stay out of the log"})
"""The record on which a faulty worker raises or hangs."""


def questions(numbers):
    return [
        (f"key{number % 50}", {"id": str(number), "title": f"How do I fix error {number} on my phone?"})
        for number in numbers
    ]


def start_worker(rig, fault="", **environment):
    return rig.start("worker", "--task", "intent", program=FAULTY, FAULT=fault, **environment)


def run_in_process(rig, *arguments, **environment):
    """Run a command with the rig's settings, without the cost of a new process. A `SubtoneError` gives exit code 1."""
    result = CliRunner().invoke(build_app(), arguments, env=rig.environment | environment)
    if result.exception and not isinstance(result.exception, SubtoneError | SystemExit):
        raise result.exception
    return result


def labeled_ids(rig):
    return [int(event["id"]) for event in rig.events(rig.topics.questions_labeled)]


def drain(rig):
    rig.drain(rig.topics.questions_raw)
    return labeled_ids(rig)


def reasons(memory):
    """Return the reason of each dead letter on the in-memory broker."""
    return [facts_of(letter).reason for letter in memory.read(memory.topics.dead_letter)]


def facts(message):
    return {name.removeprefix("subtone."): value.decode() for name, value in message.headers()}
