"""Which erasures an indexer sends. The index is a stand-in that notes them; test_role.py has a real one."""

import time

import pytest

from subtone_workers.roles.index import role
from subtone_workers.roles.index.answers import Answer
from subtone_workers.roles.index.cleared import Cleared
from subtone_workers.runtime.archive import upkeep
from subtone_workers.runtime.archive.store import Archive


class NotingIndex:
    def __init__(self):
        self.sent = []
        self.outcomes = {}

    def check(self):
        pass

    def send(self, updates):
        self.sent += [update.id for update in updates]
        return [Answer(self.outcomes.get(update.id, "unchanged")) for update in updates]


@pytest.fixture
def index(monkeypatch):
    index = NotingIndex()
    monkeypatch.setattr(role, "IndexClient", lambda *_: index)
    return index


def sent_in_one_run(memory, index, meanwhile=lambda: None, **settings):
    settings = memory.settings(index={"name": "docs"}, **settings)
    index.sent = []
    process = memory.start(role.Indexer(settings, settings.kind("article")), settings).ready()
    memory.run_for(2)
    meanwhile()
    memory.run_for(5)
    process.stop()
    return sorted(set(index.sent))


def test_a_restart_sends_only_what_was_erased_since_and_a_new_group_sends_all(memory, index):
    archive = Archive(memory.settings().archive_location)
    upkeep.forget(archive, "article", ["old"])
    assert sent_in_one_run(memory, index, lambda: upkeep.forget(archive, "article", ["live"])) == ["live", "old"]
    assert sent_in_one_run(memory, index) == []

    memory.clock.advance(86_400)
    upkeep.forget(archive, "article", ["meanwhile"])
    assert upkeep.compact(archive) == 3
    assert sent_in_one_run(memory, index) == ["meanwhile"]
    assert sent_in_one_run(memory, index) == []
    assert sent_in_one_run(memory, index, group="new") == ["live", "meanwhile", "old"]


@pytest.mark.parametrize("outcome", ["busy", "refused", "updated"])
def test_an_erasure_that_is_not_known_to_have_lasted_is_sent_again(memory, index, outcome):
    archive = Archive(memory.settings().archive_location)
    upkeep.forget(archive, "article", ["stuck"])
    memory.clock.advance(86_400)
    upkeep.forget(archive, "article", ["done"])
    index.outcomes["stuck"] = outcome
    assert sent_in_one_run(memory, index) == ["done", "stuck"]
    assert sent_in_one_run(memory, index) == ["stuck"]


def test_only_the_last_hours_erasures_are_listed_and_a_slow_clock_is_allowed_for():
    now = int(time.time())
    minutes_ago = [(now - 60 * minutes) * 10**6 for minutes in range(1000)]
    cleared = Cleared.of([0, *minutes_ago[::2]], pending=(), listed_at=now)
    assert len(cleared.later) == 31
    assert all(map(cleared.covers, [0, *minutes_ago[::2]]))
    assert not cleared.covers(minutes_ago[59])
    assert not Cleared().covers(0)
