import os
import sys
import uuid
from contextlib import ExitStack

import pytest
from hypothesis import settings

from benchmarks.programs import conda_prefix, opensearch_server, tagger_folder
from deploy.kafka.broker import LocalKafka, missing_tools
from tests.support.forking import ForkingRig, fork_servers
from tests.support.memory_rig import MemoryRig
from tests.support.servers import require, s3_server

# No test may look for credentials at a cloud's metadata address.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
# Several test processes share the cores.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["OPENBLAS_NUM_THREADS"] = "1"
# Without cached bytecode, each process would compile all that it imports.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
settings.register_profile("quick", derandomize=True, max_examples=150, deadline=None, database=None)
settings.load_profile("quick")

# Tests that use one of these servers go to one xdist worker, so that it starts once.
SLOW_SERVER_FIXTURES = ("opensearch", "secured")
# The folders with the longest tests, which go first so that no worker is left with one at the end.
SLOWEST_FIRST = ("tests/system/", "tests/test_docs.py", "tests/training/", "tests/workers/runtime/kafka/")


def pytest_configure(config):
    is_xdist_worker = hasattr(config, "workerinput")
    if not is_xdist_worker:
        stack = ExitStack()
        stack.enter_context(fork_servers())
        config.add_cleanup(stack.close)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    items.sort(key=_turn)
    for item in items:
        for fixture in SLOW_SERVER_FIXTURES:
            if fixture in item.fixturenames and not item.get_closest_marker("xdist_group"):
                item.add_marker(pytest.mark.xdist_group(fixture))


def _turn(item):
    for turn, path in enumerate(SLOWEST_FIRST):
        if item.nodeid.startswith(path):
            return turn
    return len(SLOWEST_FIRST)


@pytest.fixture(autouse=True)
def _own_home(tmp_path, monkeypatch):
    for name in os.environ:
        if name.startswith("SUBTONE_") and name != "SUBTONE_CACHE":
            monkeypatch.delenv(name)
    monkeypatch.setenv("SUBTONE_HOME", str(tmp_path / "home"))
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
    with ForkingRig(kafka.address, tmp_path) as rig:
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
    prefix = conda_prefix("opensearch")
    if prefix is None:
        require("needs micromamba, to install OpenSearch")
    with opensearch_server(prefix, is_short_lived=True) as url:
        yield url


@pytest.fixture
def tagger(monkeypatch):
    folder = tagger_folder()
    if folder is None:
        require("needs micromamba, to install spaCy's English pipeline")
    monkeypatch.setenv("SUBTONE_TAGGER", folder)
    return folder


@pytest.fixture(params=["disk", "S3"])
def location(request, tmp_path):
    if request.param == "disk":
        return str(tmp_path / "stored")
    uri_of = request.getfixturevalue("s3")
    return uri_of(uuid.uuid4().hex)
