import json
from pathlib import Path

from subtone_schemas.loading import load_settings
from subtone_workers.runtime.archive.store import Archive
from tests.support.archives import add, add_with_feedback
from tests.support.cli import json_lines, subtone, write_lines
from tests.support.texts import TOPICS, noisy_records, records

LINEAR_DESK = '[tasks.desk]\nkind = "question"\nrecipe = "linear"\nteacher = "none"\nmin_confidence = 0'


def train_desk(rows, *flags):
    Path("subtone.toml").write_text(LINEAR_DESK)
    return subtone("train", write_lines("labels.jsonl", rows), "--task", "desk", *flags)


def desk_results(rows):
    labeled = subtone("label", write_lines("new.jsonl", rows), "--kind", "question", "--task", "desk")
    return [event["labels"]["desk"] for event in json_lines(labeled.stdout)]


def mistakes_in(rows):
    return [row for row, result in zip(rows, desk_results(rows), strict=True) if result["label"] != row["label"]]


def test_a_users_own_task_goes_from_a_spreadsheet_to_labels():
    rows = [
        f"{each['title']};{each['body']};{each['label'].upper() if number > 80 else each['label']} "
        for number, each in enumerate(records(90, tuple(TOPICS)))
    ]
    Path("labels.csv").write_text("\n".join(["Title;Body;Label", *rows]))
    trained = subtone(
        "train", "labels.csv", "--kind", "article", "--task", "desk", "--teacher", "none", "--set", "folds=2"
    )
    assert trained.returncode == 0, trained.stderr
    assert "TF-IDF baseline" in trained.stdout
    fresh = records(30, tuple(TOPICS), seed=1)
    labeled = json_lines(
        subtone("label", write_lines("new.jsonl", fresh), "--kind", "article", "--task", "desk").stdout
    )
    assert [event["labels"]["desk"]["label"] for event in labeled] == [each["label"] for each in fresh]
    assert json.loads(subtone("evaluate", "new.jsonl", "--task", "desk", "--json").stdout)["accuracy"] == 1
    assert "trained on 90 of these 90" in subtone("evaluate", "labels.csv", "--task", "desk").stderr
    assert "`food`, `sport`, `travel`" in subtone("models", "card", "--task", "desk").stdout


def test_a_file_without_labels_says_so():
    done = subtone("train", write_lines("a.jsonl", [{"title": "Why?"}]), "--task", "intent")
    assert (done.returncode, done.stderr) == (1, "subtone: no record has a `label` column\n")


def test_train_refuses_a_model_at_chance_or_with_other_labels():
    assert train_desk(records(200)).returncode == 0
    live = desk_results(records(1))
    at_chance = [row | {"label": ("food", "sport")[number // 2 % 2]} for number, row in enumerate(records(200))]
    for rows in (at_chance, records(90, ("food", "travel"))):
        refused = train_desk(rows)
        assert refused.returncode == 1
        assert "--force" in refused.stderr
    assert desk_results(records(1)) == live


def test_a_rebuild_on_corrections_alone_makes_fewer_mistakes():
    train_desk(noisy_records(300, seed=0))
    fresh = noisy_records(1500, seed=1)
    mistakes_before = len(mistakes_in(fresh))
    streamed = noisy_records(3000, seed=2)
    corrections = mistakes_in(streamed)
    archive = Archive(load_settings().archive_location)
    add(archive, {row["id"]: row["body"] for row in streamed if row not in corrections})
    add_with_feedback(archive, [row | {"title": ""} for row in corrections], "desk")

    rebuilt = subtone("rebuild", "--task", "desk")

    assert rebuilt.returncode == 0, rebuilt.stderr
    assert len(mistakes_in(fresh)) < 0.9 * mistakes_before
