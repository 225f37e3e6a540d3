from subtone_workers.roles.archive.role import Archiver
from subtone_workers.roles.label.worker import make_worker
from tests.support.cli import json_lines, subtone

BODY = "Cities should ban cars downtown, because exhaust makes children sick. Oslo did so, happily."


def test_a_default_worker_labels_posts_and_the_archive_keeps_their_pairs(memory, tmp_path):
    topics = memory.topics
    memory.send(topics.posts_raw, [("p", {"id": "p", "body": BODY, "claims": [[0, BODY.index(",")]]})])
    memory.start(make_worker(memory.settings(), None))
    memory.drain(topics.posts_raw)
    settings = memory.settings(group="archive", home=str(tmp_path / "home"))
    memory.start(Archiver(settings, [settings.kind("post")]))
    memory.drain(topics.posts_labeled, "archive")

    (event,) = memory.events(topics.posts_labeled)
    (row,) = json_lines(subtone("archive", "export", "labeled", "--kind", "post").stdout)
    assert row["pairs"] == event["labels"]["justification"]["pairs"] != []
