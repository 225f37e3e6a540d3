"""A broker with managed clusters' rules. It takes 1 MB a request, and makes any topic that a client asks about."""

import base64
import random
import subprocess
import time
from pathlib import Path

import pytest
from confluent_kafka.admin import ConfigResource

from benchmarks.rig import wait_for
from deploy.kafka.broker import LocalKafka, _classpath, missing_tools
from tests.support.cli import write_lines
from tests.support.servers import require
from tests.support.streams import drain, facts, questions, run_in_process, start_worker

pytestmark = pytest.mark.xdist_group("strict broker")

SESSION_SECONDS = 2
AWS_LOGIN = {"AWS_ACCESS_KEY_ID": "made-up", "AWS_SECRET_ACCESS_KEY": "made-up", "AWS_EC2_METADATA_DISABLED": "true"}
SETTINGS = {
    # Event Hubs takes 1,046,528 bytes.
    "socket.request.max.bytes": 1_000_000,
    "num.partitions": 1,
    "create.topic.policy.class.name": "ManagedCluster$TopicPolicy",
    "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,LOGIN:SASL_PLAINTEXT",
    "sasl.enabled.mechanisms": "OAUTHBEARER",
    "connections.max.reauth.ms": 1000 * SESSION_SECONDS,
    "listener.name.login.oauthbearer.sasl.server.callback.handler.class": "ManagedCluster$Logins",
    "listener.name.login.oauthbearer.sasl.jaas.config": (
        "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required "
        'unsecuredLoginStringClaim_sub="broker";'
    ),
}


class ManagedKafka(LocalKafka):
    def __init__(self, folder):
        source = Path(__file__).with_name("ManagedCluster.java")
        subprocess.run(["javac", "-proc:none", "-cp", _classpath(), "-d", folder, source], check=True)
        self._classes = folder
        super().__init__(folder, settings=SETTINGS, listeners=["LOGIN"])

    def _java(self, *arguments):
        return super()._java("-cp", f"{_classpath()}:{self._classes}", *arguments)


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    require(missing_tools())
    with ManagedKafka(tmp_path_factory.mktemp("strict")) as broker:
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


@pytest.mark.parametrize(
    ("cluster", "segment_bytes"), [("own", 2**24), ("confluent", 50 * 2**20), ("serverless", 2**30)]
)
def test_the_state_topic_gets_the_smallest_segments_that_the_cluster_allows(bare_rig, cluster, segment_bytes):
    state = f"{bare_rig.topics.state}.{cluster}"
    assert run_in_process(bare_rig, "topics", "--create", SUBTONE_TOPICS__STATE=state).exit_code == 0
    (answer,) = bare_rig.admin.describe_configs([ConfigResource("topic", state)]).values()
    configs = answer.result()
    assert (configs["cleanup.policy"].value, int(configs["segment.bytes"].value)) == ("compact", segment_bytes)


def login(kafka, **options):
    options["security_protocol"] = "SASL_PLAINTEXT"
    environment = {f"SUBTONE_KAFKA__{name.upper()}": value for name, value in options.items()}
    return environment | AWS_LOGIN | {"SUBTONE_BROKER": f"127.0.0.1:{kafka.ports['LOGIN']}"}


def oauth_login(kafka, **options):
    token_file = Path("token").absolute()
    token_file.write_text("confluent")
    return login(kafka, sasl_mechanism="OAUTHBEARER", token_file=str(token_file), **options)


@pytest.mark.parametrize("cluster", ["Confluent Cloud", "MSK"])
def test_every_client_logs_in_and_a_worker_outlives_its_sessions(kafka, bare_rig, cluster):
    rig = bare_rig
    environment = login(kafka, sasl_mechanism="AWS_MSK_IAM", aws_region="eu-west-1", compress="false")
    if cluster == "Confluent Cloud":
        environment = oauth_login(kafka, sasl_extensions="logicalCluster=lkc-1, identityPoolId=pool-1")

    def run(*command):
        result = run_in_process(rig, *command, **environment)
        assert result.exit_code == 0, result.output
        return result.stdout

    run("topics", "--create", "--partitions", "1")
    worker = start_worker(rig, **environment)
    run("publish", str(write_lines("one.jsonl", [{"id": 0, "title": "Is it on?"}])), "--kind", "question")
    run("doctor", "--task", "intent")
    assert drain(rig) == [0]
    for number in (1, 2):
        time.sleep(SESSION_SECONDS)
        rig.send(rig.topics.questions_raw, [*questions([number]), ("junk", b"junk")])
    assert drain(rig) == [0, 1, 2]
    assert run("tail", rig.topics.questions_labeled, "--from-start", "--no-follow").count("\n") == 3
    assert worker.stop() == 0
    run("dead-letters", "replay")
    assert rig.end(rig.topics.questions_raw) == 7

    (letters,) = kafka.data.glob(f"{rig.topics.dead_letter}-0/*.log")
    assert (b"junk" in letters.read_bytes()) == (cluster == "MSK")


def test_doctor_names_a_login_without_extensions_and_one_without_aws_credentials(kafka, bare_rig):
    iam = login(kafka, sasl_mechanism="AWS_MSK_IAM", aws_region="eu-west-1") | {"AWS_PROFILE": "no-such-profile"}
    for environment, cause in ((oauth_login(kafka), "logicalCluster"), (iam, "no AWS credentials")):
        report = run_in_process(bare_rig, "doctor", "--task", "intent", **environment).stdout
        (failure,) = [line for line in report.splitlines() if line.startswith("FAIL")]
        assert failure.split()[1] == "login" and cause in failure
