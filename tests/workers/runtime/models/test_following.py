import pytest
from msgspec.structs import replace

from subtone_schemas.settings import Settings
from subtone_workers.core.bundle import Bundle
from subtone_workers.runtime.changes import ChangeMark
from subtone_workers.runtime.models.folders import STARTERS, read_bundle
from subtone_workers.runtime.models.following import StoreFollower
from subtone_workers.runtime.models.serving import FollowedTask, ModelLoader
from subtone_workers.runtime.storage import Folder
from tests.support.virtual_time import VirtualClock

STARTER = read_bundle(STARTERS / "intent")


class Followed:
    def __init__(self, settings, clock):
        loader = ModelLoader(settings)
        self.store = loader.store
        self.task = FollowedTask(loader, "intent")
        self.follower = StoreFollower(settings, [self.task])
        self.clock = clock
        self.follower.refresh()

    def promote(self, version):
        self.store.add(Bundle(replace(STARTER.manifest, version=version), STARTER.files))
        self.store.record("intent", "promote", version)

    def poll_for(self, seconds):
        for _ in range(seconds // 2):
            self.clock.advance(2)
            self.follower.refresh()


@pytest.fixture
def followed(tmp_path):
    clock = VirtualClock()
    with clock.patch():
        yield Followed(Settings(model_store=str(tmp_path)), clock)


def test_an_idle_hour_takes_six_listings(followed, monkeypatch):
    listings = []
    monkeypatch.setattr(Folder, "list", lambda _, name, **options: listings.append(name) or {})
    followed.poll_for(3602)
    assert listings == ["intent/history"] * 6


def test_a_change_that_set_no_mark_is_found_within_ten_minutes(followed, monkeypatch):
    monkeypatch.setattr(ChangeMark, "set", lambda _: None)
    followed.promote("new")
    followed.poll_for(602)
    assert followed.task.served.live.version == "new"


def test_a_bundle_that_arrives_after_its_promotion_is_tried_again(followed):
    followed.store.record("intent", "promote", "late")
    followed.poll_for(2)
    assert followed.task.is_behind
    followed.store.add(Bundle(replace(STARTER.manifest, version="late"), STARTER.files))
    followed.poll_for(32)
    assert followed.task.served.live.version == "late"


def test_a_promotion_is_seen_at_once_and_only_in_its_own_namespace(location):
    plain = Followed(Settings(model_store=location), None)
    staging = Followed(Settings(model_store=location, namespace="staging"), None)
    tasks = plain.store.tasks()
    staging.promote("new")
    assert [staging.follower.refresh(), staging.follower.refresh(), plain.follower.refresh()] == [True, False, False]
    assert (plain.store.tasks(), plain.store.versions("intent")) == (tasks, [])
