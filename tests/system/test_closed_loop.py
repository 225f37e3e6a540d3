import itertools
import json
import threading
import time
from contextlib import contextmanager

from benchmarks.rig import wait_for
from tests.support.streams import start_worker
from tests.support.texts import records

# A user's own reading, which the starter model does not share.
INTENT = {"food": "conversational", "sport": "informational"}
LOAD_TITLE = "Which recipe has garlic and butter?"


def feedback_on(example):
    return {"id": example["id"], "task": "intent", "label": INTENT[example["label"]]}


@contextmanager
def steady_load(rig):
    """Send one question again and again from a thread, and yield the growing list of its ids."""
    sent_ids = []
    stop = threading.Event()

    def send():
        producer = rig.producer()
        while not stop.wait(0.005):
            question = {"id": str(len(sent_ids)), "title": LOAD_TITLE}
            producer.produce(rig.topics.questions_raw, json.dumps(question), "load")
            sent_ids.append(question["id"])
        producer.flush()

    thread = threading.Thread(target=send)
    thread.start()
    try:
        yield sent_ids
    finally:
        stop.set()
        thread.join()


def test_the_stream_is_archived_and_rebuilt_and_models_swap_under_load_with_nothing_lost(rig):
    topics = rig.topics
    rig.create(topics.feedback)
    (rig.folder / "subtone.toml").write_text('[tasks.intent]\nteacher = "none"\nfolds = 1\nunlabeled_limit = 100')
    worker = start_worker(rig)
    rig.start("archive", SUBTONE_GROUP=f"{rig.group}-archive")
    examples = records(600)
    rig.send(topics.questions_raw, [(example["id"], example | {"label": None}) for example in examples])
    rig.send(topics.feedback, [(example["id"], feedback_on(example)) for example in examples])
    for topic in (topics.questions_raw, topics.feedback):
        rig.drain(topic, f"{rig.group}-archive")
    starter = wait_for(lambda: rig.events(topics.questions_labeled))[0]["labels"]["intent"]["model"]

    def wait_until_serving(version, role="live"):
        wait_for(lambda: worker.metric("subtone_model_info", version=version, role=role), seconds=10)
        time.sleep(1)

    with steady_load(rig) as sent_ids:
        rebuilder = rig.start("rebuild", "--task", "intent", "--every", "24h")
        wait_for(lambda: any(rebuilder.metric("subtone_rebuild_timestamp_seconds")), 200, 1)
        assert rebuilder.metric("subtone_rebuild_outcome", outcome="promoted") == [1], rebuilder.log
        new = json.loads(rig.run("models", "history", "--task", "intent", "--json").stdout)[-1]["live"]
        wait_until_serving(new)
        assert rig.run("models", "rollback", "--task", "intent").stdout == "intent: starter is live\n"
        wait_until_serving(starter)
        assert rig.run("models", "shadow", new, "--task", "intent").returncode == 0
        wait_until_serving(new, "shadow")
    rig.drain(topics.questions_raw)
    outputs = [event for event in rig.events(topics.questions_labeled) if event["title"] == LOAD_TITLE]
    assert [event["id"] for event in outputs] == sent_ids
    results = [result for result, _ in itertools.groupby(event["labels"]["intent"] for event in outputs)]
    assert [result["model"] for result in results] == [starter, new, starter]
    assert results[0]["scores"] == results[2]["scores"] != results[1]["scores"]
    assert sum(worker.metric("subtone_shadow_comparisons_total", version=new)) > 0
