import time

from benchmarks.rig import wait_for
from subtone_workers.runtime.archive.store import Archive
from subtone_workers.runtime.archive.upkeep import forget
from subtone_workers.runtime.models.store import ModelStore
from tests.support.archives import DAY, NOW, add


def fill(rig, count):
    archive = Archive(str(rig.folder / "home" / "archive"))
    add(archive, {str(number): f"How do I fix error {number}?" for number in range(count)})
    return archive


def test_a_killed_backfill_goes_on_where_it_was_at_the_rate_asked(rig):
    archive, topic = fill(rig, 2000), rig.topics.questions_labeled
    add(archive, {"0": "Is this the edit?"}, offset=5000)
    started = time.monotonic()
    first = rig.start("backfill", "--kind", "question", "--rate", "100")
    wait_for(lambda: any(name.endswith(".parquet") for name in archive.folder.list("backfills", recursive=True)))
    first.stop(kill=True)
    assert (published := rig.end(topic)) <= 100 * (time.monotonic() - started)
    unpublished = min({str(n) for n in range(1, 2000)} - {event["id"] for event in rig.events(topic)})
    forget(archive, "question", [unpublished])
    assert "Going on after" in rig.run("backfill", "--kind", "question", "--rate", "1e5").stderr
    events = {event["id"]: event for event in rig.events(topic)}
    assert events.keys() == {str(number) for number in range(2000)} - {unpublished}
    assert rig.end(topic) < 1999 + published
    edit = events["0"]
    assert (edit["origin"], edit["title"], edit["source"]["offset"]) == ("backfill", "Is this the edit?", 5000)
    assert edit["labels"].keys() == {"intent", "subjectivity"}
    assert "Published 1,999 events" in rig.run("backfill", "--kind", "question", "--rate", "1e5").stdout


def test_a_backfill_stops_when_its_model_is_no_longer_live(rig):
    add(fill(rig, 2000), {"old": "Is this from last week?"}, at=NOW - 7 * DAY)
    yesterday = time.strftime("%Y-%m-%d", time.gmtime(NOW / 1000 - 86_400))
    running = rig.start("backfill", "--kind", "question", "--task", "intent", "--rate", "50", "--since", yesterday)
    wait_for(lambda: running.running() and rig.end(rig.topics.questions_labeled))
    ModelStore(str(rig.folder / "home" / "models")).record("intent", "promote", "newer")
    assert running.popen.wait(30) == 1
    assert "another model was made live" in running.log
    assert "old" not in {event["id"] for event in rig.events(rig.topics.questions_labeled)}
