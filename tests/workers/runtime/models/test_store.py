import json
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from subtone_schemas.errors import SubtoneError
from subtone_schemas.settings import Settings
from subtone_workers.core.bundle import GRAPH, MANIFEST, Bundle
from subtone_workers.roles.label.worker import make_worker
from subtone_workers.runtime.models.folders import STARTERS, read_bundle, write_bundle
from subtone_workers.runtime.models.serving import FollowedTask, ModelLoader
from subtone_workers.runtime.models.store import ModelStore
from subtone_workers.runtime.storage import Folder

STARTER = read_bundle(STARTERS / "intent")


def loader_at(location):
    return ModelLoader(Settings(model_store=str(location)))


def version(name, **changes):
    return Bundle(replace(STARTER.manifest, version=name, **changes), STARTER.files)


def test_promotions_roll_back_in_order_to_the_starter(location):
    store = ModelStore(location)
    for name in ("one", "two"):
        store.add(version(name))
        store.record("intent", "promote", name)
    store.record("intent", "refuse", "three")
    assert loader_at(location).load_live("intent").manifest.version == "two"
    assert [store.record("intent", "rollback", None).live for _ in range(2)] == ["one", None]
    with pytest.raises(SubtoneError, match="no earlier model"):
        store.record("intent", "rollback", None)
    with pytest.raises(SubtoneError, match="already has a version"):
        store.add(version("one"))
    assert [entry.action for entry in store.history("intent")] == [
        "promote",
        "promote",
        "refuse",
        "rollback",
        "rollback",
    ]


def test_writers_at_once_and_a_killed_one_leave_the_store_whole(location):
    store = ModelStore(location)
    Folder(location).write(f"intent/versions/killed/{GRAPH}", b"half")

    def promote(name):
        store.add(version(name))
        store.record("intent", "promote", name)

    with ThreadPoolExecutor() as pool:
        list(pool.map(promote, "abcd"))
    assert store.versions("intent") == sorted(entry.version for entry in store.history("intent")) == list("abcd")
    assert FollowedTask(loader_at(location), "intent").served.live.manifest.version == store.state("intent").live


def damaged(how):
    manifest = STARTER.manifest
    return {
        "does not match its checksum": Bundle(version("bad").manifest, {**STARTER.files, GRAPH: b"junk"}),
        "cannot be run": Bundle.seal(version("bad").manifest, {**STARTER.files, GRAPH: b"junk"}),
        "is missing": Bundle(version("bad").manifest, {}),
        "has format 2": version("bad", format=2),
        "does not give the outputs": version("bad", probes=(replace(manifest.probes[0], logits=(9.0, 9.0)),)),
        "labels articles": version("bad", kind="article"),
    }[how]


@pytest.mark.parametrize(
    "how",
    [
        "does not match its checksum",
        "cannot be run",
        "is missing",
        "has format 2",
        "does not give the outputs",
        "labels articles",
    ],
)
def test_an_unsound_bundle_is_refused_while_the_old_model_serves(tmp_path, caplog, how):
    store = ModelStore(str(tmp_path))
    task = FollowedTask(loader_at(tmp_path), "intent")
    store.add(damaged(how))
    store.record("intent", "promote", "bad")
    task.refresh()
    assert (task.served.live.manifest.version, task.is_behind) == (STARTER.manifest.version, True)
    assert how in caplog.text


@pytest.mark.parametrize("how", ["cannot be run", "has format 2"])
def test_a_worker_that_starts_on_a_corrupt_bundle_serves_the_one_before(tmp_path, how):
    store = ModelStore(str(tmp_path))
    for bundle in (version("good"), damaged(how)):
        store.add(bundle)
        store.record("intent", "promote", bundle.manifest.version)
    metrics = make_worker(Settings(model_store=str(tmp_path)), None).registry
    assert metrics.get_sample_value("subtone_model_info", {"task": "intent", "role": "live", "version": "good"}) == 1


def test_a_threshold_for_a_label_that_the_live_model_lacks_stops_a_start_but_not_a_running_worker(tmp_path, caplog):
    settings = Settings(model_store=str(tmp_path), tasks={"intent": {"thresholds": {"conversational": 0.9}}})
    running = FollowedTask(ModelLoader(settings), "intent")
    store = ModelStore(str(tmp_path))
    store.add(version("renamed", labels=("chat", "facts")))
    store.record("intent", "promote", "renamed")
    message = "model intent renamed: tasks.intent.thresholds names conversational, which the model lacks"

    running.refresh()
    assert running.is_behind
    assert message in caplog.text
    with pytest.raises(SubtoneError, match=message):
        make_worker(settings, ["intent"])


def test_a_swap_is_reported_once_and_frees_the_old_model_without_a_collection(tmp_path):
    task = FollowedTask(loader_at(tmp_path), "intent")
    old_model = weakref.ref(task.served.live)
    store = ModelStore(str(tmp_path))
    store.add(version("new"))
    store.record("intent", "promote", "new")
    assert [task.refresh(), task.refresh()] == [True, False]
    assert old_model() is None


def test_a_manifest_cannot_name_files_outside_its_folder(tmp_path):
    write_bundle(STARTER, tmp_path)
    manifest = json.loads((tmp_path / MANIFEST).read_text())
    manifest["checksums"]["../secret"] = ""
    (tmp_path / MANIFEST).write_text(json.dumps(manifest))
    with pytest.raises(SubtoneError, match="does not list the files"):
        read_bundle(tmp_path)
