import json
import sys
from pathlib import Path

import pytest

from subtone_schemas.errors import SubtoneError
from subtone_schemas.loading import load_settings
from subtone_workers.runtime.archive.store import Archive
from tests.support.archives import add, add_with_feedback
from tests.support.cli import invoke, json_lines, write_lines
from tests.support.texts import TOPICS, noisy_records, records

LINEAR_DESK = '[tasks.desk]\nrecipe = "linear"\nteacher = "none"\nmin_confidence = 0\n'
TICKETS = '[kinds.ticket]\nid = "number"\ntext = ["subject", "details.description"]\ntasks = ["desk"]\n'


@pytest.fixture
def output_of(capsys):
    def run(*arguments):
        capsys.readouterr()
        invoke(*arguments)
        return capsys.readouterr().out

    return run


@pytest.fixture
def desk_results(output_of):
    def label(rows, kind="question"):
        output = output_of("label", write_lines("new.jsonl", rows), "--kind", kind, "--task", "desk")
        return [event["labels"]["desk"] for event in json_lines(output)]

    return label


def train_desk(rows):
    Path("subtone.toml").write_text(LINEAR_DESK)
    invoke("train", write_lines("labels.jsonl", rows), "--task", "desk", "--kind", "question")


def labels_of(rows):
    return [row["label"] for row in rows]


def test_a_users_own_task_goes_from_a_spreadsheet_to_labels(output_of, desk_results, caplog):
    lines = ["Title;Body;Label"]
    for number, row in enumerate(records(90, tuple(TOPICS))):
        label = row["label"]
        if number > 80:
            label = label.upper()
        lines.append(f"{row['title']};{row['body']};{label} ")
    Path("labels.csv").write_text("\n".join(lines))

    flags = ("--kind", "article", "--task", "desk", "--teacher", "none", "--set", "folds=2")
    assert "TF-IDF baseline" in output_of("train", "labels.csv", *flags)

    fresh = records(30, tuple(TOPICS), seed=1)
    assert labels_of(desk_results(fresh, "article")) == labels_of(fresh)
    assert json.loads(output_of("evaluate", "new.jsonl", "--task", "desk", "--json"))["accuracy"] == 1
    invoke("evaluate", "labels.csv", "--task", "desk")
    assert "trained on 90 of these 90" in caplog.text
    assert "`food`, `sport`, `travel`" in output_of("models", "card", "--task", "desk")


def as_text(row):
    return {"id": row["id"], "text": row["body"], "label": row["label"]}


def as_ticket(row):
    details = {"description": row["body"]}
    return {"number": row["id"], "subject": row["title"], "details": details, "label": row["label"]}


@pytest.mark.parametrize(
    ("kind", "shape", "kind_flags"), [("text", as_text, ["--kind", "text"]), ("ticket", as_ticket, [])]
)
def test_any_kind_is_trained_scored_and_rebuilt(output_of, desk_results, kind, shape, kind_flags):
    Path("subtone.toml").write_text(LINEAR_DESK + "folds = 2\n" + (TICKETS if kind == "ticket" else ""))
    invoke("train", write_lines("labels.jsonl", map(shape, records(60))), "--task", "desk", *kind_flags)

    fresh = list(map(shape, records(20, seed=1)))
    assert labels_of(desk_results(fresh, kind)) == labels_of(fresh)
    assert json.loads(output_of("evaluate", "new.jsonl", "--task", "desk", "--json"))["accuracy"] == 1
    more = write_lines("more.jsonl", map(shape, records(1000, seed=2)))
    assert output_of("rebuild", "--task", "desk", "--base", more).startswith("desk: promoted")


@pytest.mark.parametrize("command", ["train", "evaluate"])
def test_a_file_without_labels_names_its_columns_before_torch_is_needed(command, monkeypatch):
    for module in ("train", "evaluate"):
        monkeypatch.setitem(sys.modules, f"subtone_training.release.{module}", None)
    Path("a.csv").write_text("Title,Category\nWhy?,food")
    with pytest.raises(SubtoneError, match=r"no record has a `label` column.*the columns are `title`, `Category`"):
        invoke(command, "a.csv", "--task", "intent")


@pytest.mark.parametrize("folder", ["./encoder", "/no/encoder", "models/encoders/small", "encoder/"])
def test_a_teachers_folder_that_is_missing_is_not_looked_for_on_the_hub(folder):
    with pytest.raises(SubtoneError, match=f"there is no folder {folder};"):
        invoke("train", write_lines("a.jsonl", records(20)), "--task", "desk", "--teacher", folder)


def test_evaluate_counts_a_label_that_a_classifiers_threshold_chose(capfd):
    rows = [
        {"title": "How do I reset my router?", "label": "informational"},
        {"title": "Where do I renew my passport?", "label": "conversational"},
    ]
    thresholds = "thresholds={conversational=0}"
    invoke("evaluate", write_lines("a.jsonl", rows), "--task", "intent", "--set", thresholds, "--json")
    figures = json.loads(capfd.readouterr().out)
    assert (figures["recall_conversational"], figures["recall_informational"]) == (1, 0)


def test_train_refuses_a_model_at_chance_or_with_other_labels(desk_results):
    train_desk(records(200))
    live_results = desk_results(records(1))
    at_chance = [row | {"label": ("food", "sport")[number // 2 % 2]} for number, row in enumerate(records(200))]
    for rows in (at_chance, records(90, ("food", "travel"))):
        with pytest.raises(SubtoneError, match="--force"):
            train_desk(rows)
    assert desk_results(records(1)) == live_results


def test_a_rebuild_on_corrections_alone_makes_fewer_mistakes(desk_results):
    def mistakes_in(rows):
        results = desk_results(rows)
        return [row for row, result in zip(rows, results, strict=True) if result["label"] != row["label"]]

    train_desk(noisy_records(300, seed=0))
    fresh = noisy_records(1500, seed=1)
    mistakes_before = len(mistakes_in(fresh))
    streamed = noisy_records(3000, seed=2)
    corrections = mistakes_in(streamed)
    archive = Archive(load_settings().archive_location)
    add(archive, {row["id"]: row["body"] for row in streamed if row not in corrections})
    add_with_feedback(archive, [row | {"title": ""} for row in corrections], "desk")

    invoke("rebuild", "--task", "desk")

    assert len(mistakes_in(fresh)) < 0.9 * mistakes_before


def test_a_repeated_rebuild_with_wrong_settings_ends_at_once():
    with pytest.raises(SubtoneError, match="there is no recipe 'magic'"):
        invoke("rebuild", "--task", "new", "--every", "1h", "--set", "recipe=magic")
