"""Deployments that share an input each get a group of their own, and keep it."""

import asyncio
from contextlib import closing

import pytest
from aiokafka import AIOKafkaConsumer, TopicPartition

from benchmarks.rig import wait_for
from subtone_workers.runtime.kafka.clients import async_connection
from subtone_workers.runtime.kafka.group_claims import Claims, choose_group
from tests.support.members import settings_of
from tests.support.streams import labeled_ids, questions


def choose(rig, destinations):
    claims = Claims.of(destinations, are_checked=True)
    return asyncio.run(choose_group(async_connection(settings_of(rig)), rig.group, claims))


def deploy(rig, destinations):
    """Choose a group and commit claims in it, as a role does, and return the group."""
    group = choose(rig, destinations)
    claims = Claims.of(destinations, are_checked=True)
    commits = {TopicPartition(topic, 0): (0, claim) for topic, claim in claims.by_topic.items()}

    async def commit():
        async with AIOKafkaConsumer(
            group_id=group, enable_auto_commit=False, **async_connection(settings_of(rig))
        ) as consumer:
            consumer.assign(list(commits))
            await consumer.commit(commits)

    asyncio.run(commit())
    return group


@pytest.fixture
def inputs(bare_rig):
    topics = [f"{bare_rig.group}.{name}" for name in "abc"]
    bare_rig.create(*topics, partitions=1)
    return topics


def test_a_deployment_that_gains_or_loses_an_input_keeps_its_group(bare_rig, inputs):
    a, b, c = inputs
    assert deploy(bare_rig, {b: "first b"}) == bare_rig.group
    second_group = deploy(bare_rig, {b: "second b"})
    assert second_group != bare_rig.group

    for name, group in (("second", second_group), ("first", bare_rig.group)):
        assert deploy(bare_rig, {a: f"{name} a", b: f"{name} b", c: f"{name} c"}) == group
    assert choose(bare_rig, {a: "first a"}) == bare_rig.group


def test_deployments_that_agree_on_some_destinations_but_not_on_all_share_no_group(bare_rig, inputs):
    a, b, _ = inputs
    deployments = [{a: "1", b: "1"}, {a: "1", b: "2"}, {a: "2", b: "1"}, {a: "2", b: "2"}, {a: "1", b: "3"}]
    groups = [deploy(bare_rig, destinations) for destinations in deployments]
    assert len(set(groups)) == len(deployments)
    assert [choose(bare_rig, destinations) for destinations in deployments] == groups


def test_the_second_deployment_keeps_its_group_when_the_firsts_offsets_are_gone(bare_rig, inputs):
    deploy(bare_rig, {inputs[0]: "first"})
    second_group = deploy(bare_rig, {inputs[0]: "second"})
    bare_rig.admin.delete_consumer_groups([bare_rig.group])[bare_rig.group].result()
    assert choose(bare_rig, {inputs[0]: "second"}) == second_group


def test_two_deployments_that_start_together_each_get_every_event_and_keep_their_groups(rig):
    outputs = [rig.topics.questions_labeled, f"{rig.group}.other"]
    rig.create(outputs[1])

    def run_both(numbers):
        rig.send(rig.topics.questions_raw, questions(numbers))
        workers = []
        for topic in outputs:
            environment = {"SUBTONE_GROUP": "", "SUBTONE_TOPICS__QUESTIONS_LABELED": topic}
            workers.append(rig.start("worker", "--task", "intent", **environment))
        wait_for(lambda: all(rig.end(topic) >= numbers.stop for topic in outputs))
        assert [worker.stop() for worker in workers] == [0, 0]
        last_logs = [worker.log.rpartition("starting again")[2] for worker in workers]
        return ["Group subtone-worker.intent gave" in log for log in last_logs]

    has_default_group = run_both(range(200))
    assert sorted(has_default_group) == [False, True]
    assert run_both(range(200, 300)) == has_default_group
    for topic in outputs:
        assert sorted(int(event["id"]) for event in rig.events(topic)) == list(range(300))


def test_a_deployment_with_its_own_topic_names_goes_on_from_the_first_releases_offsets(rig):
    raw = rig.topics.questions_raw
    rig.send(raw, questions(range(200)))
    with closing(rig.consumer("subtone-worker.subjectivity")) as released:
        ends = rig.partitions(raw)
        for partition in ends:
            partition.offset = released.get_watermark_offsets(partition)[1]
        released.commit(offsets=ends, asynchronous=False)
    rig.send(raw, questions(range(200, 300)))
    rig.start("worker", "--task", "subjectivity", SUBTONE_GROUP="")
    rig.drain(raw, "subtone-worker.subjectivity")
    assert sorted(labeled_ids(rig)) == list(range(200, 300))
