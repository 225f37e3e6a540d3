import itertools
import json
import threading
import time

from benchmarks.rig import wait_for
from tests.support.streams import start_worker
from tests.support.texts import records

# A user's own reading, which the starter model does not share.
INTENT = {"food": "conversational", "sport": "informational"}


def test_the_stream_is_archived_and_rebuilt_and_models_swap_under_load_with_nothing_lost(rig):
    topics = rig.topics
    rig.create(topics.feedback)
    (rig.folder / "subtone.toml").write_text('[tasks.intent]\nteacher = "none"\nfolds = 1\nunlabeled_limit = 100')
    worker = start_worker(rig)
    rig.start("archive", SUBTONE_GROUP=f"{rig.group}-archive")
    examples = records(600)
    rig.send(topics.questions_raw, [(each["id"], each | {"label": None}) for each in examples])
    rig.send(
        topics.feedback,
        [(each["id"], {"id": each["id"], "task": "intent", "label": INTENT[each["label"]]}) for each in examples],
    )
    for topic in (topics.questions_raw, topics.feedback):
        rig.drain(topic, f"{rig.group}-archive")
    starter = wait_for(lambda: rig.events(topics.questions_labeled))[0]["labels"]["intent"]["model"]

    sent, stop, text = [], threading.Event(), {"title": "Which recipe has garlic and butter?"}

    def load():
        producer = rig.producer()
        for number in itertools.takewhile(lambda _: not stop.is_set(), itertools.count()):
            producer.produce(topics.questions_raw, json.dumps(text | {"id": str(number)}), "load")
            sent.append(str(number))
            time.sleep(0.005)
        producer.flush()

    def serves(version, role="live"):
        wait_for(lambda: worker.metric("subtone_model_info", version=version, role=role), seconds=10)
        time.sleep(1)

    loader = threading.Thread(target=load)
    loader.start()
    try:
        rebuilder = rig.start("rebuild", "--task", "intent", "--every", "24h")
        wait_for(lambda: any(rebuilder.metric("subtone_rebuild_timestamp_seconds")), 200, 1)
        assert rebuilder.metric("subtone_rebuild_outcome", outcome="promoted") == [1], rebuilder.log
        new = json.loads(rig.run("models", "history", "--task", "intent", "--json").stdout)[-1]["live"]
        serves(new)
        assert rig.run("models", "rollback", "--task", "intent").stdout == "intent: starter is live\n"
        serves(starter)
        assert rig.run("models", "shadow", new, "--task", "intent").returncode == 0
        serves(new, "shadow")
    finally:
        stop.set()
        loader.join()
    rig.drain(topics.questions_raw)
    outputs = [event for event in rig.events(topics.questions_labeled) if event["title"] == text["title"]]
    assert [event["id"] for event in outputs] == sent
    results = [result for result, _ in itertools.groupby(event["labels"]["intent"] for event in outputs)]
    assert [result["model"] for result in results] == [starter, new, starter]
    assert results[0]["scores"] == results[2]["scores"] != results[1]["scores"]
    assert sum(worker.metric("subtone_shadow_comparisons_total", version=new)) > 0
