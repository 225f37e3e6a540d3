"""A broker that takes 1 MB a request, and makes any topic that a client asks about."""

import base64
import random

import pytest

from benchmarks.rig import wait_for
from deploy.kafka.broker import LocalKafka, missing_tools
from tests.support.cli import write_lines
from tests.support.forking import ForkingRig
from tests.support.servers import require
from tests.support.streams import drain, facts, questions, start_worker

pytestmark = pytest.mark.xdist_group("strict broker")


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    require(missing_tools())
    settings = {"socket.request.max.bytes": 1_000_000, "num.partitions": 1}
    with LocalKafka(tmp_path_factory.mktemp("strict"), settings=settings) as broker:
        yield broker


@pytest.fixture
def rig(strict, tmp_path):
    with ForkingRig(strict.address, tmp_path) as rig:
        yield rig
        for process in rig.processes:
            print(process.log)


def test_outputs_dead_letters_and_published_files_fit_its_requests(rig):
    topics = rig.topics
    rig.create(topics.questions_raw, topics.questions_labeled, topics.dead_letter, partitions=12)
    events = [event | {"title": event["title"] * 20} for _, event in questions(range(10_000))]
    assert rig.run("publish", str(write_lines("all.jsonl", events)), "--kind", "question").returncode == 0
    draw = random.Random(0)
    for junk in (base64.b85encode(draw.randbytes(500_000)), draw.randbytes(990_000)):
        rig.send(topics.questions_raw, [("junk", junk)])
    start_worker(rig)
    assert sorted(drain(rig)) == list(range(10_000))
    assert ["truncated" in facts(letter) for letter in rig.read(topics.dead_letter)] == [False, True]


def test_no_role_has_it_make_a_topic(rig):
    rig.create(rig.topics.questions_raw)
    rig.send(rig.topics.questions_raw, questions(range(10)))
    worker = rig.start("worker")
    others = [rig.start(role, "--group", rig.group + role) for role in ("archive", "monitor")]
    wait_for(lambda: all("Waiting for" in each.log for each in (worker, *others)))
    for command in (("doctor",), ("tail", rig.topics.alerts), ("dead-letters", "list")):
        assert rig.run(*command).returncode == 1
    assert [name for name in rig.admin.list_topics().topics if rig.group in name] == [rig.topics.questions_raw]


@pytest.mark.parametrize("policy", ["delete", "compact,delete"])
def test_doctor_fails_a_state_topic_that_expires(rig, policy):
    rig.create(rig.topics.state, config={"cleanup.policy": policy})
    assert rig.run("topics", "--create").returncode == 0
    (failure,) = (line for line in rig.run("doctor", "--role", "monitor").stdout.splitlines() if "FAIL" in line)
    assert f"has cleanup.policy={policy}" in failure
