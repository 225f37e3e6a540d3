import sys
from pathlib import Path

FAULTY = (sys.executable, str(Path(__file__).with_name("faulty_worker.py")))


def questions(numbers):
    return [
        (f"key{number % 50}", {"id": str(number), "title": f"How do I fix error {number} on my phone?"})
        for number in numbers
    ]


def start_worker(rig, fault="", **environment):
    return rig.start("worker", "--task", "intent", program=FAULTY, FAULT=fault, **environment)


def labeled_ids(rig):
    return [int(event["id"]) for event in rig.events(rig.topics.questions_labeled)]


def drain(rig):
    rig.drain(rig.topics.questions_raw)
    return labeled_ids(rig)


def facts(message):
    return {name.removeprefix("subtone."): value.decode() for name, value in message.headers()}
