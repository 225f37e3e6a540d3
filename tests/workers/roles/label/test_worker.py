import json
import random

from aiokafka.partitioner import DefaultPartitioner

from benchmarks.rig import wait_for
from subtone_workers.tools.demo.run import SAMPLES
from tests.support.streams import drain, facts, questions, start_worker


def test_published_files_come_out_with_the_scores_of_the_label_command(bare_rig):
    rig = bare_rig
    assert "missing" in rig.run("topics").stdout
    assert "missing" not in rig.run("topics", "--create", "--partitions", "2").stdout
    worker = rig.start("worker")
    for kind, path in SAMPLES.items():
        assert rig.run("publish", str(path), "--kind", kind).returncode == 0
        rig.drain(rig.topics.raw(kind))
        streamed = map(json.loads, rig.run("tail", rig.topics.labeled(kind), "--no-follow").stdout.splitlines())
        from_file = map(json.loads, rig.run("label", str(path), "--kind", kind).stdout.splitlines())
        assert {each["id"]: each["labels"] for each in streamed} == {each["id"]: each["labels"] for each in from_file}
    assert sum(worker.metric("subtone_events_total")) == sum(worker.metric("subtone_latency_seconds_count")) == 15
    assert (
        sum(
            worker.metric("subtone_labels_total", task="intent")
            + worker.metric("subtone_abstentions_total", task="intent")
        )
        == 8
    )
    assert worker.metric("subtone_model_info", task="perspective", role="live") == [1]
    assert "Council" not in worker.log


def test_keys_headers_tombstones_and_mapped_fields_reach_the_output(rig):
    (rig.folder / "subtone.toml").write_text(
        'carry_headers = ["traceparent", "tenant"]\n[input.question]\ncarry = ["meta.site"]\n'
        'fields = { id = "meta.number", title = "content.0.text" }'
    )
    producer, raw = rig.producer(), rig.topics.questions_raw
    event = json.dumps({"meta": {"number": 7, "site": "cooking"}, "content": [{"text": "How long do I boil an egg?"}]})
    producer.produce(raw, event, partition=0, headers={"traceparent": "00-1-2-01", "Tenant": "a", "cookie": "private"})
    producer.produce(raw, None, "7", partition=0)
    producer.flush()
    start_worker(rig)
    rig.drain(raw)
    labeled, tombstone = rig.read(rig.topics.questions_labeled)
    output = json.loads(labeled.value())
    assert (labeled.key(), output["id"], output["carried"]) == (b"7", "7", {"meta.site": "cooking"})
    assert output["source"].keys() == {"topic", "partition", "offset", "timestamp", "topic_id"}
    assert (output["source"]["topic"], output["source"]["partition"], output["source"]["offset"]) == (raw, 0, 0)
    assert labeled.headers() == [("traceparent", b"00-1-2-01"), ("Tenant", b"a")]
    assert (tombstone.key(), tombstone.value()) == (b"7", None)
    assert labeled.partition() == tombstone.partition() == DefaultPartitioner()(b"7", range(4), range(4))


def test_bad_records_keep_their_bytes_and_position_and_the_worker_goes_on(rig):
    bad = {b"{": "not_json", b"[1]": "not_an_object", b"{}": "no_text", b'{"title": "caf\xe9"}': "not_utf8"}
    bad[b'{"a":' + b"[" * 100_000] = "too_deep"
    rig.send(rig.topics.questions_raw, [*(("key0", value) for value in bad), (None, None), *questions(range(10))])
    worker = start_worker(rig)
    assert sorted(drain(rig)) == list(range(10))
    inputs = {(each.partition(), each.offset()): each.value() or b"" for each in rig.read(rig.topics.questions_raw)}
    letters = rig.read(rig.topics.dead_letter)
    assert {letter.value(): facts(letter)["reason"] for letter in letters} == bad | {b"": "empty"}
    assert all(inputs[int(facts(each)["partition"]), int(facts(each)["offset"])] == each.value() for each in letters)
    assert sum(worker.metric("subtone_dead_letters_total")) == 6


def test_a_dead_letter_always_fits_and_replay_restores_its_bytes(bare_rig):
    rig, raw = bare_rig, bare_rig.topics.questions_raw
    rig.create(rig.topics.questions_labeled, rig.topics.dead_letter, partitions=1)
    rig.create(raw, partitions=1, config={"max.message.bytes": str(2**23)})
    at_the_limit, over_ours = b"x" * (2**20 - 100), json.dumps({"title": "word " * 1_000_000}).encode()
    incompressible = random.Random(0).randbytes(2**21)
    rig.send(
        raw, [("a", at_the_limit), ("b", over_ours), ("c", incompressible), ("k" * 950_000, {"title": "Long key?"})]
    )
    worker = start_worker(rig)
    rig.drain(raw)
    worker.stop()
    first, second, third, fourth = rig.read(rig.topics.dead_letter)
    assert (first.value(), second.value(), facts(second)["reason"]) == (at_the_limit, over_ours, "too_large")
    assert facts(third)["truncated"] == "true"
    assert facts(fourth)["reason"] == "too_large"
    assert rig.run("dead-letters", "replay").stdout == "Replayed 4 records\n"
    values = [record.value() for record in rig.read(raw)]
    assert values[4:] == values[:4]


def test_dead_letters_are_listed_and_replayed_once(rig):
    rig.send(rig.topics.questions_raw, [("a", {"id": "1", "headline": "Why is the sky blue?"})])
    worker = start_worker(rig)
    rig.drain(rig.topics.questions_raw)
    worker.stop()
    assert json.loads(rig.run("dead-letters", "list", "--json").stdout)["reason"] == "no_text"
    start_worker(rig, SUBTONE_INPUT__QUESTION__FIELDS__TITLE="headline")
    assert rig.run("dead-letters", "replay").stdout == "Replayed 1 records\n"
    assert rig.run("dead-letters", "replay").stdout == "Replayed 0 records\n"
    assert drain(rig) == [1]
    assert not rig.run("dead-letters", "list").stdout
    assert "no_text" in rig.run("dead-letters", "list", "--all").stdout


def test_a_field_that_cannot_be_read_is_counted_and_explained_once(rig):
    rig.create(rig.topics.articles_raw, rig.topics.articles_labeled)
    rig.send(rig.topics.articles_raw, [(key, {"title": "Council votes", "published_at": "01/02/2024"}) for key in "ab"])
    worker = rig.start("worker", "--task", "hyperpartisan")
    rig.drain(rig.topics.articles_raw)
    assert worker.metric("subtone_dropped_fields_total", field="published_at") == [2]
    assert worker.log.count("published_at") == 1


def test_workers_with_different_tasks_each_get_every_event(rig):
    rig.send(rig.topics.questions_raw, questions(range(20)))
    for task in ("intent", "subjectivity"):
        rig.start("worker", "--task", task, SUBTONE_GROUP="")
    wait_for(lambda: rig.end(rig.topics.questions_labeled) == 40)
    seen = {(event["id"], *event["labels"]) for event in rig.events(rig.topics.questions_labeled)}
    assert seen == {(str(number), task) for number in range(20) for task in ("intent", "subjectivity")}
