import json

from subtone_schemas.errors import BadRecordError
from subtone_schemas.settings import Settings
from subtone_workers.core.records.dead_letters import whole_letter
from subtone_workers.core.records.labeled import LABELED_HEADER
from subtone_workers.core.records.record import Record
from subtone_workers.runtime.archive.store import Archive
from subtone_workers.runtime.archive.upkeep import forget
from subtone_workers.runtime.kafka.publisher import publisher
from subtone_workers.runtime.kafka.reading import reader
from subtone_workers.tools.replay.letters import replay
from tests.support.labels import labeled


def test_a_tombstone_on_another_topic_of_the_kind_keeps_an_earlier_letter_from_being_replayed(rig, kafka):
    topics = [f"{rig.group}.support", f"{rig.group}.legacy", f"{rig.group}.missing"]
    support, legacy, _ = topics
    rig.create(support, legacy, partitions=1)
    settings = Settings(
        home="home",
        broker=kafka.address,
        topics={"dead_letter": rig.topics.dead_letter},
        kinds={"ticket": {"topics": topics, "text": "subject"}},
    )
    rig.send(legacy, [("published again", None)])
    rig.send(support, [("kept", b"broken"), ("published again", b"broken"), ("erased", b"broken")])
    rig.send(legacy, [("erased", None)])
    with reader(settings, support) as records, publisher(settings) as sender:
        for record in records.until_now():
            sender.send(rig.topics.dead_letter, whole_letter(record, BadRecordError("bad_json", "broken"), "group"))

    outcomes = {letter.offset: outcome for letter, outcome in replay(settings)}
    assert outcomes == {0: "replayed", 1: "replayed", 2: "erased"}
    assert [message.key() for message in rig.read(support)].count(b"erased") == 1


def test_an_enriched_output_is_replayed_with_its_labeled_event_unless_that_names_an_erased_record(rig, kafka):
    output = rig.topics.questions_labeled
    topics = {"dead_letter": rig.topics.dead_letter, "questions_labeled": output}
    settings = Settings(home="home", broker=kafka.address, topics=topics)
    headers = {name: (LABELED_HEADER, json.dumps(labeled(name, 0.9, offset=1)).encode()) for name in ("kept", "gone")}
    with publisher(settings) as sender:
        for offset, header in enumerate(headers.values()):
            record = Record(output, 0, offset, 1000, b"key", b'{"mine": 1.10}', [header])
            sender.send(rig.topics.dead_letter, whole_letter(record, BadRecordError("not_indexed", ""), "group"))
    forget(Archive(settings.archive_location), "question", ["gone"])

    assert [outcome for _, outcome in replay(settings)] == ["replayed", "erased"]
    (replayed,) = rig.read(output)
    assert (replayed.value(), replayed.headers()[0]) == (b'{"mine": 1.10}', headers["kept"])
