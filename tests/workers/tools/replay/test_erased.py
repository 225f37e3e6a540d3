from subtone_schemas.errors import BadRecordError
from subtone_schemas.settings import Settings
from subtone_workers.core.records.dead_letters import whole_letter
from subtone_workers.runtime.kafka.publisher import publisher
from subtone_workers.runtime.kafka.reading import reader
from subtone_workers.tools.replay.letters import replay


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
