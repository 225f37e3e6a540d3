"""Two deployments with one settings file share a cluster and a folder, and nothing but their input."""

from pathlib import Path

from tests.support.cli import json_lines


def test_each_namespace_gets_every_event_and_keeps_its_own_archive_and_dead_letters(bare_rig):
    rig = bare_rig
    source = f"{rig.group}.questions"
    namespaces = [f"{rig.group}-live", f"{rig.group}-staging"]
    # The rig names every topic and the group, and this test is about their defaults.
    for name in list(rig.environment):
        if name.startswith(("SUBTONE_TOPICS__", "SUBTONE_GROUP")):
            del rig.environment[name]
    Path("subtone.toml").write_text(f'[kinds.question]\ntopics = "{source}"\nby = "forum"')
    rig.create(source, partitions=2)
    questions = [{"id": str(number), "title": "Why is the sky blue?", "forum": "science"} for number in range(6)]
    rig.send(source, [*((question["id"], question) for question in questions), ("junk", b"junk")])

    def run(namespace, *arguments):
        done = rig.run(*arguments, SUBTONE_NAMESPACE=namespace)
        assert done.returncode == 0, done.stderr
        return done.stdout

    archivers = []
    for namespace in namespaces:
        own_topics = ("questions.labeled", "labels.feedback", "subtone.dead-letter")
        rig.create(*(f"{namespace}.{topic}" for topic in own_topics), partitions=1)
        rig.start("worker", "--task", "intent", SUBTONE_NAMESPACE=namespace)
        archivers.append(rig.start("archive", "--kind", "question", SUBTONE_NAMESPACE=namespace))
    for namespace, archiver in zip(namespaces, archivers, strict=True):
        rig.drain(source, f"{namespace}.subtone-worker.intent")
        assert [event["by"] for event in rig.events(f"{namespace}.questions.labeled")] == ["science"] * 6
        rig.drain(source, f"{namespace}.subtone-archive")
        assert archiver.stop() == 0
        # One is the worker's, and one the archiver's.
        assert rig.end(f"{namespace}.subtone.dead-letter") == 2

    live, staging = namespaces
    run(staging, "forget", "0", "--kind", "question")
    for namespace, kept in ((live, questions), (staging, questions[1:])):
        rows = json_lines(run(namespace, "archive", "export", "raw", "--kind", "question"))
        assert sorted((row["id"], row["forum"]) for row in rows) == [(row["id"], row["forum"]) for row in kept]
