import pytest

from subtone_schemas.loading import load_settings
from subtone_workers.roles.archive.role import Archiver
from subtone_workers.roles.label.worker import make_worker

MISTYPED = {"article": {"text": ["story.head", "story.txt"]}}


def make_role(name, settings):
    if name == "archive":
        return Archiver(settings, [settings.kind("article")])
    return make_worker(settings, [name])


@pytest.mark.parametrize("role", ["hyperpartisan", "change", "archive"])
def test_a_mistyped_path_is_warned_of_once_after_enough_events(memory, caplog, request, role):
    if role == "change":
        request.getfixturevalue("tagger")
    raw = memory.topics.articles_raw
    memory.start(make_role(role, load_settings(group=memory.group, kinds=MISTYPED)))
    story = {"story": {"head": "Council passes budget", "text": "It was late."}}
    for events, expected_warnings in ((99, 0), (1, 1), (5, 1)):
        memory.send(raw, [("key", story)] * events)
        memory.drain(raw)
        warnings = [message for message in caplog.messages if " has no `" in message]
        assert len(warnings) == expected_warnings
    assert warnings[0].startswith("articles.raw has no `story.txt` in any of the 100 events")
