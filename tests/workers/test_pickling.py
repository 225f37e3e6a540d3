"""A pickled `Labeler` labels alike where there is no model store and no settings file."""

import pickle
import shutil
import sys
from pathlib import Path

import msgspec
import numpy as np
import pytest

from subtone_schemas.manifest import AbstentionRules
from subtone_schemas.settings import Settings
from subtone_workers import Labeler
from subtone_workers.core.bundle import Bundle
from subtone_workers.core.runners.cascade.student import StudentAnswers
from subtone_workers.runtime.models.store import ModelStore
from tests.support.servers import require
from tests.support.tables import expected_rows, rows_of
from tests.test_docs import ROOT, blocks
from tests.workers.core.runners.cascade.test_overdue import cascade_bundle

SECRET = "do-not-tell"
TICKETS = [{"details": {"text": text}} for text in ("yes", "no", None)]


class UnsureStudent:
    def __init__(self, graph, vocabulary):
        pass

    def answer(self, words):
        count = len(words.lengths)
        return StudentAnswers(np.zeros((count, 2)), is_unreadable=np.zeros(count, bool))


def promote(store, bundle, **changes):
    manifest = msgspec.structs.replace(bundle.manifest, **changes)
    store.add(Bundle.seal(manifest, bundle.files))
    store.record(manifest.task, "promote", manifest.version)


@pytest.fixture
def settings(tmp_path, monkeypatch):
    """An own kind, whose task is a multi-label cascade."""
    monkeypatch.setattr("subtone_workers.core.runners.cascade.runner.Student", UnsureStudent)
    login = {"username": SECRET, "password": SECRET}
    settings = Settings(
        broker=f"{SECRET}:9092",
        model_store=str(tmp_path / SECRET),
        archive=f"s3://key:{SECRET}@bucket/archive",
        kafka=login | {"sasl_mechanism": "PLAIN"},
        registry=login,
        index=login,
        kinds={"ticket": {"text": "details.text", "tasks": ["tags"]}},
        tasks={"tags": {"kind": "ticket", "thresholds": {"no": 0.1}}},
    )
    bundle = cascade_bundle()
    rules = AbstentionRules(english_only=False, min_further_label=0.5)
    promote(ModelStore(settings.model_store_location), bundle, kind="ticket", abstention=rules)
    return settings


@pytest.mark.parametrize(("effort", "tier"), [("fast", "student"), ("auto", "encoder")])
def test_the_version_effort_and_thresholds_travel(settings, effort, tier):
    labeler = Labeler("ticket", effort=effort, settings=settings)
    expected = expected_rows(labeler, TICKETS)
    store = ModelStore(settings.model_store_location)
    promote(store, store.bundle("tags", "one"), version="two")
    shutil.rmtree(settings.model_store_location)
    Path("subtone.toml").write_text("not TOML")

    copy = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(labeler))))
    assert rows_of(copy.label_table(TICKETS, errors="mark")) == expected
    assert (expected[0]["tags_model"], expected[0]["tags_tier"]) == ("one", tier)
    assert expected[0]["tags_labels"] == ["yes", "no"]


def test_no_login_or_address_travels(settings):
    labeler = Labeler("ticket", settings=settings)
    labeler.label_table([f"A text that was labeled: {SECRET}"])
    assert SECRET.encode() not in pickle.dumps(labeler)


def test_the_change_tasks_settings_travel(tagger):
    change = {"issues": {"Floods": ["flood"]}, "method": "cosine"}
    labeler = Labeler("article", ["change"], settings=Settings(model_store="models", tagger=tagger, change=change))
    (event,) = pickle.loads(pickle.dumps(labeler)).label(["The flood has reached the town"])
    assert event.labels["change"].issue == "Floods"
    assert event.labels["change"].model.startswith("cosine")


@pytest.fixture
def spark(monkeypatch, tmp_path):
    if not shutil.which("java"):
        require("needs Java, to run Spark")
    from pyspark.sql import SparkSession

    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    options = {
        "spark.ui.enabled": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.local.dir": str(tmp_path),
        "spark.sql.execution.arrow.maxRecordsPerBatch": "2",
    }
    # Executors inherit this, and so could load no settings and find no store.
    with monkeypatch.context() as executors:
        executors.setenv("SUBTONE_CONFIG", "missing.toml")
        executors.setenv("SUBTONE_HOME", "missing")
        session = SparkSession.builder.master("local[1]").config(map=options).getOrCreate()
    yield session
    jvm = session.sparkContext._gateway.proc
    session.stop()
    # The JVM ends when its input does.
    jvm.stdin.close()
    jvm.wait()


def test_the_manuals_example_runs_on_spark(spark, tmp_path):
    store = ModelStore(str(tmp_path / "home" / "models"))
    promote(store, store.bundle("intent", None), version="ours")
    titles = ["How do I reset my router?", None, "Do you think cats secretly judge us?"]
    expected = expected_rows(Labeler(tasks=["intent"]), [{"title": title} for title in titles])

    (example,) = [block for block in blocks(ROOT / "docs" / "python.md", "python") if "mapInArrow" in block]
    names = {}
    exec(example, names)
    questions = spark.createDataFrame(enumerate(titles), "id long, title string")
    labeled = names["label_questions"](spark, questions).toArrow()
    assert rows_of(labeled) == [row | {"id": number} for number, row in enumerate(expected)]
    assert labeled["intent_model"].to_pylist() == ["ours", None, "ours"]
