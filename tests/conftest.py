import os
import uuid

import pytest
from hypothesis import settings

from benchmarks.programs import conda_prefix, opensearch_server, tagger_folder
from benchmarks.rig import Rig
from deploy.kafka.broker import LocalKafka, missing_tools
from tests.support.memory_rig import MemoryRig
from tests.support.servers import require, s3_server

# No test may look for credentials at a cloud's metadata address.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
settings.register_profile("quick", derandomize=True, max_examples=150, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _own_home(tmp_path, monkeypatch):
    for name in os.environ:
        if name.startswith("SUBTONE_") and name != "SUBTONE_CACHE":
            monkeypatch.delenv(name)
    monkeypatch.setenv("SUBTONE_HOME", str(tmp_path / "home"))
    # Several test processes share the cores.
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def memory():
    with MemoryRig() as rig:
        yield rig


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    require(missing_tools())
    options = {"auto.create.topics.enable": "false", "log.cleaner.backoff.ms": 200, "message.max.bytes": 2**20 + 12}
    with LocalKafka(tmp_path_factory.mktemp("kafka"), settings=options) as broker:
        yield broker


@pytest.fixture
def bare_rig(kafka, tmp_path):
    with Rig(kafka.address, tmp_path) as rig:
        yield rig
        for process in rig.processes:
            print(process.log)


@pytest.fixture
def rig(bare_rig):
    topics = bare_rig.topics
    bare_rig.create(topics.questions_raw, topics.questions_labeled, topics.dead_letter)
    return bare_rig


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")) as uri:
        yield uri


@pytest.fixture(scope="session")
def opensearch():
    require(not (prefix := conda_prefix("opensearch")) and "needs micromamba, to install OpenSearch")
    with opensearch_server(prefix) as url:
        yield url


@pytest.fixture
def tagger(monkeypatch):
    require(not (folder := tagger_folder()) and "needs micromamba, to install spaCy's English pipeline")
    monkeypatch.setenv("SUBTONE_TAGGER", folder)
    return folder


@pytest.fixture(params=["disk", "S3"])
def location(request, tmp_path):
    return str(tmp_path / "stored") if request.param == "disk" else request.getfixturevalue("s3")(uuid.uuid4().hex)
