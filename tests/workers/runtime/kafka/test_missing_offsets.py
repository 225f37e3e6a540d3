import asyncio

import pytest
from confluent_kafka import TopicPartition

from subtone_schemas.errors import SubtoneError
from subtone_schemas.settings import Settings
from subtone_workers.runtime.broker import Subscription
from subtone_workers.runtime.kafka.clients import async_connection
from subtone_workers.runtime.kafka.missing_offsets import check_offsets
from tests.support.streams import drain, questions, start_worker


def test_a_worker_whose_offsets_are_gone_says_so_or_stops(rig):
    raw = rig.topics.questions_raw
    rig.send(raw, questions(range(10)))
    first = start_worker(rig)
    assert len(drain(rig)) == 10
    assert first.stop() == 0
    assert f"Group {rig.group} has no offsets for up to 10 records of {raw}" in first.log

    # Expiry deletes an empty group in the same way.
    rig.admin.delete_consumer_groups([rig.group])[rig.group].result()
    careful = start_worker(rig, SUBTONE_KAFKA__REQUIRE_OFFSETS="true")
    assert careful.popen.wait(60) == 1
    assert "they expired; set the group's offsets" in careful.log
    assert rig.end(rig.topics.questions_labeled) == 10


def test_only_partitions_with_records_and_no_offset_are_told_of(kafka, rig, caplog):
    raw = rig.topics.questions_raw
    subscription = Subscription(rig.group, [raw, rig.topics.questions_labeled, f"{raw}.missing"], 1)

    def warnings():
        caplog.clear()
        asyncio.run(check_offsets(async_connection(Settings(broker=kafka.address)), subscription, are_required=True))
        return [record.message for record in caplog.records if record.name.startswith("subtone")]

    def commit(partition):
        consumer = rig.consumer(rig.group)
        consumer.commit(offsets=[TopicPartition(raw, partition, 0)], asynchronous=False)
        consumer.close()

    assert warnings() == []
    producer = rig.producer()
    for partition in (0, 1, 1):
        producer.produce(raw, b"{}", partition=partition)
    producer.flush()
    with pytest.raises(SubtoneError, match="up to 3 records"):
        warnings()
    commit(0)
    (warning,) = warnings()
    assert "up to 2 records" in warning and "partitions that are new" in warning
    commit(1)
    assert warnings() == []
