"""A broker that takes 1 MB a request, and makes any topic that a client asks about."""

import base64
import random

import pytest

from benchmarks.rig import wait_for
from deploy.kafka.broker import LocalKafka, missing_tools
from tests.support.cli import write_lines
from tests.support.servers import require
from tests.support.streams import drain, facts, questions, run_in_process, start_worker

pytestmark = pytest.mark.xdist_group("strict broker")


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    require(missing_tools())
    settings = {"socket.request.max.bytes": 1_000_000, "num.partitions": 1}
    with LocalKafka(tmp_path_factory.mktemp("strict"), settings=settings) as broker:
        yield broker


def test_outputs_dead_letters_and_published_files_fit_its_requests(bare_rig):
    rig = bare_rig
    topics = rig.topics
    rig.create(topics.questions_raw, topics.questions_labeled, topics.dead_letter, partitions=12)
    start_worker(rig)
    events = [event | {"title": event["title"] * 20} for _, event in questions(range(10_000))]
    file = write_lines("all.jsonl", events)
    assert run_in_process(rig, "publish", str(file), "--kind", "question").exit_code == 0
    noise = random.Random(0).randbytes
    for junk in (base64.b85encode(noise(500_000)), noise(990_000)):
        rig.send(topics.questions_raw, [("junk", junk)])
    assert sorted(drain(rig)) == list(range(10_000))
    assert ["truncated" in facts(letter) for letter in rig.read(topics.dead_letter)] == [False, True]


def test_no_role_has_it_make_a_topic(bare_rig):
    rig = bare_rig
    rig.create(rig.topics.questions_raw)
    rig.send(rig.topics.questions_raw, questions(range(10)))
    processes = [rig.start(role, "--group", rig.group + role) for role in ("worker", "archive", "monitor")]
    for command in (["doctor"], ["tail", rig.topics.alerts], ["dead-letters", "list"]):
        assert run_in_process(rig, *command).exit_code == 1
    wait_for(lambda: all("Waiting for" in process.log for process in processes))
    assert [name for name in rig.admin.list_topics().topics if rig.group in name] == [rig.topics.questions_raw]


@pytest.mark.parametrize("policy", ["delete", "compact,delete"])
def test_doctor_fails_a_state_topic_that_expires(bare_rig, policy):
    bare_rig.create(bare_rig.topics.state, config={"cleanup.policy": policy})
    assert run_in_process(bare_rig, "topics", "--create").exit_code == 0
    report = run_in_process(bare_rig, "doctor", "--role", "monitor").stdout
    (failure,) = [line for line in report.splitlines() if "FAIL" in line]
    assert f"has cleanup.policy={policy}" in failure
