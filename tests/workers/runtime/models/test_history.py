import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

import subtone_workers.core.text
from subtone_schemas.errors import SubtoneError
from subtone_schemas.loading import load_settings
from subtone_schemas.manifest import Reading
from subtone_workers.core.bundle import GRAPH, Bundle
from subtone_workers.runtime.models.folders import STARTERS, read_bundle, write_bundle
from subtone_workers.runtime.models.serving import FollowedTask, ModelLoader
from subtone_workers.runtime.models.store import ModelStore
from subtone_workers.runtime.storage import Folder
from tests.support.cli import invoke

STARTER = read_bundle(STARTERS / "intent")


def version(name, **changes):
    return Bundle(replace(STARTER.manifest, version=name, **changes), STARTER.files)


@pytest.fixture
def store():
    return ModelStore(load_settings().model_store_location)


def test_changes_made_at_once_are_all_kept(location):
    changes = [("promote", "a"), ("shadow", "s"), ("train", "b"), ("refuse", "r"), ("promote", "c")]
    with ThreadPoolExecutor(len(changes)) as pool:
        list(pool.map(lambda change: ModelStore(location).record("intent", *change), changes))
    state = ModelStore(location).state("intent")
    assert state.shadow == "s"
    assert sorted([*state.earlier[1:], state.live]) == ["a", "b", "c"]


def test_the_lock_of_a_killed_command_expires(tmp_path):
    claim = tmp_path / "intent" / "locks" / f"{'0' * 32}.lock"
    claim.parent.mkdir(parents=True)
    claim.touch()
    os.utime(claim, (time.time() - 60,) * 2)
    assert ModelStore(str(tmp_path)).record("intent", "promote", "a").live == "a"
    assert not list(claim.parent.iterdir())


def test_stray_files_anywhere_in_the_store_are_ignored(location):
    store = ModelStore(location)
    store.add(version("one"))
    store.record("intent", "promote", "one")
    for place in ("", "intent/", "intent/history/", "intent/locks/", "intent/versions/", "intent/versions/one/"):
        for name in ("Thumbs.db", "README", "99999999-abcdef01 (copy).json", "@eaDir/manifest.json"):
            Folder(location).write(place + name, b"junk")
    assert store.record("intent", "shadow", None).live == "one"
    assert store.versions("intent") == ["one"]
    assert store.versions("README") == []
    assert len(store.history("intent")) == 2
    assert "README" not in store.tasks()


def test_a_rollback_to_a_damaged_model_is_refused(store):
    store.add(Bundle(version("damaged").manifest, {**STARTER.files, GRAPH: b"junk"}))
    store.add(version("sound"))
    for name in ("damaged", "sound"):
        store.record("intent", "promote", name)
    with pytest.raises(SubtoneError, match=r"cannot roll back to model intent damaged.*sound stays live"):
        invoke("models", "rollback", "--task", "intent")
    assert store.state("intent").live == "sound"


def test_a_model_whose_tokenizer_is_missing_here_is_never_served(store, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "subtone_workers.core.text.nltk_tokens", None)
    monkeypatch.delattr(subtone_workers.core.text, "nltk_tokens", raising=False)
    bundle = version("nltk", reading=Reading("nltk-1"))
    write_bundle(bundle, tmp_path / "bundle")
    with pytest.raises(SubtoneError, match="pip install"):
        invoke("models", "add", tmp_path / "bundle")
    followed = FollowedTask(ModelLoader(load_settings()), "intent")
    store.add(bundle)
    for command in ("promote", "shadow"):
        with pytest.raises(SubtoneError, match="pip install"):
            invoke("models", command, "nltk", "--task", "intent")
    store.record("intent", "promote", "nltk")
    followed.refresh()
    assert followed.is_behind
    assert followed.served.live.manifest.version == STARTER.manifest.version
