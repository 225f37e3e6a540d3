import json
from pathlib import Path

from tests.support.cli import json_lines, subtone, write_lines
from tests.support.texts import TOPICS, records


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
