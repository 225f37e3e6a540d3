"""What the first release stored opens whole, and gives what it gave then."""

import base64
import json
import shutil
import tarfile
from pathlib import Path

import msgspec
import pytest

from benchmarks.programs import add_documents, ask
from benchmarks.rig import wait_for
from subtone_schemas.loading import load_settings
from subtone_workers import Labeler
from subtone_workers.runtime.archive import upkeep
from subtone_workers.runtime.archive.store import Archive
from subtone_workers.runtime.models.store import ModelStore
from tests.support.archives import add, titles
from tests.support.cli import invoke, json_lines
from tests.support.labels import keyed, labeled

FIXTURES = Path(__file__).parent / "fixtures" / "format-1"


def fixture(name):
    return json.loads((FIXTURES / f"{name}.json").read_text())


def restore_state(rig, stored, *inputs):
    rig.group = rig.environment["SUBTONE_GROUP"] = stored["group"]
    rig.create(rig.topics.state, rig.topics.dead_letter, *inputs, partitions=stored["partitions"])
    rig.send(rig.topics.state, [(key, base64.b64decode(value)) for key, value in stored["state"].items()])


def test_bundles_and_their_history(tmp_path):
    expected = fixture("models")
    with tarfile.open(FIXTURES / "models.tar.gz") as packed:
        packed.extractall(tmp_path / "home", filter="data")
    store = ModelStore(load_settings().model_store_location)
    for entry, released in zip(store.history("desk"), expected["history"], strict=True):
        assert json.loads(msgspec.json.encode(entry)).items() >= released.items()
    for version, results in expected["results"].items():
        store.record("desk", "promote", version)
        events = Labeler("question", ["desk"]).label(expected["texts"])
        assert [msgspec.to_builtins(event.labels["desk"]) for event in events] == results


def test_the_archive_before_and_after_it_is_rewritten(tmp_path, capfd):
    archive = Archive(str(shutil.copytree(FIXTURES / "archive", tmp_path / "home" / "archive")))

    def assert_exports_as_released():
        for name, rows in fixture("archive").items():
            table, *kind = name.split()
            invoke("archive", "export", table, "--kind", *(kind or ["article"]))
            assert sorted(json_lines(capfd.readouterr().out), key=str) == sorted(rows, key=str)

    assert_exports_as_released()
    for name in archive.folder.list(recursive=True):
        if name.endswith(".parquet"):
            archive.folder.write(name.replace(".parquet", "-again.parquet"), archive.folder.read(name))
    assert upkeep.tidy(archive, None).endswith("erased 0 rows")
    assert_exports_as_released()
    add(archive, {"forgotten": "secret", "edited": "edited again"}, offset=50)
    found = dict(titles(archive))
    assert found["edited"] == "edited again"
    assert not found.keys() & {"forgotten", "deleted"}


def test_the_monitors_state(bare_rig):
    rig = bare_rig
    topics = rig.topics
    stored = fixture("monitor")
    restore_state(rig, stored, topics.articles_labeled, topics.by_outlet, topics.alerts)
    monitor = rig.start("monitor", SUBTONE_DRIFT__SETTLE_SECONDS="2")
    events = [labeled(name, score, outlet, published_at=date) for name, outlet, date, score in stored["then"]]
    rig.send(topics.articles_labeled, keyed(events))
    wait_for(lambda: monitor.running().metric("subtone_outlet_articles") == [390] * 3)
    assert sorted(monitor.metric("subtone_outlet_mean")) == stored["means"]
    wait_for(lambda: rig.end(topics.alerts) == 3)

    def findings(alerts):
        # Two of the outlets' names are now cleaned, and an alert's id follows its outlet's name.
        return sorted(str(alert | {"outlet": "", "id": ""}) for alert in alerts)

    assert findings(rig.events(topics.alerts)) == findings(stored["alerts"])
    assert monitor.stop() == 0
    again = rig.start("monitor")
    wait_for(lambda: again.running().metric("subtone_outlet_articles") == [390] * 3)

    def are_released_snapshots_deleted():
        latest_values = {message.key().decode(): message.value() for message in rig.read(topics.state)}
        return not any(latest_values[key] for key in stored["state"])

    wait_for(are_released_snapshots_deleted)


def test_the_state_of_change(bare_rig, tagger):
    rig = bare_rig
    topics = rig.topics
    stored = fixture("change")
    restore_state(rig, stored, topics.articles_raw, topics.articles_labeled, topics.by_issue)
    rig.send(topics.articles_raw, [("key", article) for article in stored["then"]])
    worker = rig.start("worker", "--task", "change", SUBTONE_TAGGER=tagger)
    wait_for(lambda: worker.running() and rig.end(topics.articles_labeled) == len(stored["then"]), 120)
    results = {event["id"]: event["labels"]["change"] for event in rig.events(topics.articles_labeled)}
    assert results == stored["results"]


@pytest.mark.xdist_group("opensearch")
def test_the_indexers_state_and_documents(bare_rig, opensearch):
    rig = bare_rig
    stored = fixture("index")
    index = f"{opensearch}/format-1"
    restore_state(rig, stored, rig.topics.articles_labeled)
    released_mapping = {f"subtone.tone.{name}": {"type": "keyword"} for name in ("label", "abstained", "model")}
    released_mapping["subtone.tone.version"] = {"type": "object", "enabled": False}
    ask(index, "PUT", {"mappings": {"properties": released_mapping}})
    add_documents(index, stored["written"] | {name: {"headline": "Mine"} for name in stored["then"]})
    rig.send(rig.topics.articles_labeled, keyed([labeled("here", 0.1, offset=4, labeled_at="2028")]))
    indexer = rig.start("index", "--url", opensearch, "--index", "format-1")

    def documents():
        found = ask(f"{index}/_mget", "POST", {"ids": ["here", *stored["then"]]})["docs"]
        return {document["_id"]: document["_source"] for document in found}

    rig.drain(rig.topics.articles_labeled)
    wait_for(lambda: indexer.running() and documents() == stored["written"] | stored["then"])
