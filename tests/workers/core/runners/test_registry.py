"""A runner that this file adds is served everywhere, though only the table knows of it."""

import json

import pytest

from subtone_schemas.errors import BadRecordError, SubtoneError
from subtone_schemas.labeled import Result
from subtone_schemas.loading import load_settings
from subtone_schemas.manifest import Manifest
from subtone_workers import Labeler
from subtone_workers.core.bundle import Bundle
from subtone_workers.core.runners.base import StatefulRunner, StatelessRunner
from subtone_workers.core.runners.registry import RUNNERS
from subtone_workers.runtime.models.folders import write_bundle
from tests.support.cli import invoke, write_lines


class KeywordRunner(StatelessRunner):
    def __init__(self, bundle):
        super().__init__(bundle)
        self._keyword = bundle.file("keyword.txt").decode()

    def read(self, block):
        return [Result("yes" if self._keyword in event.title else "no", model=self.version) for event in block.events]


class RepeatRunner(StatefulRunner[str, set[str]]):
    finding_type = str
    state_type = set[str]

    def read(self, block):
        return [event.title.lower() for event in block.events]

    def key_of(self, finding):
        return finding

    def judge_next(self, state, event_id, finding):
        label = "yes" if finding in state else "no"
        state.add(finding)
        return Result(label, model=self.version)

    def regroup(self, states, is_ours):
        return set(filter(is_ours, set().union(*states)))


def bundle_folder(folder, runner):
    manifest = Manifest(task=runner, kind="question", labels=("yes", "no"), version="one", runner=runner, recipe="none")
    write_bundle(Bundle.seal(manifest, {"keyword.txt": b"cat"}), folder / runner)
    return folder / runner


@pytest.fixture
def added_runners(monkeypatch, tmp_path):
    for name, runner in {"keyword": KeywordRunner, "repeat": RepeatRunner}.items():
        monkeypatch.setitem(RUNNERS, name, runner)
        invoke("models", "add", bundle_folder(tmp_path, name))
        invoke("models", "promote", "one", "--task", name)


def test_added_runners_label_beside_a_starter(added_runners, capfd):
    path = write_lines("questions.jsonl", [{"title": title} for title in ("Why a cat?", "Why a dog?", "why a dog?")])
    capfd.readouterr()
    invoke("label", path, "--kind", "question", "--task", "keyword", "--task", "repeat", "--task", "intent")
    labels = [json.loads(line)["labels"] for line in capfd.readouterr().out.splitlines()]
    assert [results["keyword"]["label"] for results in labels] == ["yes", "no", "no"]
    assert [results["repeat"]["label"] for results in labels] == ["no", "no", "yes"]
    assert all(results["intent"]["scores"] for results in labels)


def test_an_event_that_makes_a_runner_fail_leaves_the_others_their_history(added_runners):
    records = [{"title": "Why?"}, {"body": "It has no title"}, {}, {"title": "Why?"}]
    labeler = Labeler("question", ["repeat"], settings=load_settings())
    first, failed, bad, last = (outcome for _, outcome in labeler.label_file(write_lines("questions.jsonl", records)))
    assert isinstance(failed, BadRecordError)
    assert (failed.reason, bad.reason) == ("model_error", "no_text")
    assert (first.labels["repeat"].label, last.labels["repeat"].label) == ("no", "yes")


def test_a_bundle_for_an_unknown_runner_is_refused(tmp_path):
    with pytest.raises(SubtoneError, match="needs the runner 'keyword'"):
        invoke("models", "add", bundle_folder(tmp_path, "keyword"))
