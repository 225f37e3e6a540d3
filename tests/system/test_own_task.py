"""A cascade with many labels, several a text, in the tools that come after the runner."""

import random

from subtone_schemas.loading import load_settings
from subtone_workers.roles.label.worker import make_worker
from subtone_workers.runtime.archive.store import Archive
from subtone_workers.tools.backfill import Backfill
from tests.support.archives import add
from tests.support.cli import invoke, json_lines, write_lines

TOPICS = ["apple", "bridge", "cloud", "drum", "eagle", "forest", "guitar", "harbor", "island", "jacket", "kite", "lamp"]


def tagged_questions(count):
    draw = random.Random(0)
    records = []
    for number in range(count):
        topics = draw.sample(TOPICS, draw.randint(1, 3))
        labels = [f"{topic} v1.0" for topic in topics]
        records.append({"id": str(number), "title": " and ".join(topics), "labels": labels})
    return records


def test_backfill_explain_and_the_worker_give_the_results_of_the_label_command(rig, kafka, capfd, request):
    records = tagged_questions(200)
    write_lines("train.jsonl", records)
    invoke("train", "train.jsonl", "--task", "tags", "--kind", "question", "--teacher", "none", "--set", "epochs=3")
    titles = {record["id"]: record["title"] for record in records[:10]}
    questions = [{"id": record_id, "title": title} for record_id, title in titles.items()]
    write_lines("new.jsonl", questions)
    capfd.readouterr()
    invoke("label", "new.jsonl", "--kind", "question", "--task", "tags")
    results = {event["id"]: event["labels"]["tags"] for event in json_lines(capfd.readouterr().out)}
    assert any(len(result["labels"]) > 1 for result in results.values())

    invoke("explain", "new.jsonl", "--kind", "question", "--task", "tags", "--json")
    explanations = json_lines(capfd.readouterr().out)
    assert {explanation["id"]: explanation["result"] for explanation in explanations} == results
    for explanation in explanations:
        assert explanation["toward"] == explanation["words"][0]["text"] + " v1.0"

    output = rig.topics.questions_labeled
    settings = load_settings(broker=kafka.address, kinds={"question": {"output": output}})
    add(Archive(settings.archive_location), titles)
    list(Backfill(settings, settings.kind("question"), ["tags"]).run(rate=1000))
    assert {event["id"]: event["labels"]["tags"] for event in rig.events(output)} == results

    # Only now, since Kafka's client cannot run in this fixture's virtual time.
    memory = request.getfixturevalue("memory")
    worker = memory.start(make_worker(memory.settings(home="home"), ["tags"])).ready()
    memory.send(memory.topics.questions_raw, [(question["id"], question) for question in questions])
    memory.drain(memory.topics.questions_raw)
    assert sum(worker.metric("subtone_labels_total")) == sum(len(result["labels"]) for result in results.values())
    assert sum(worker.metric("subtone_tier_results_total")) == len(questions)
