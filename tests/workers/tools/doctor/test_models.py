import pytest
from msgspec.structs import replace

from subtone_schemas.errors import SubtoneError
from subtone_schemas.settings import Settings
from subtone_workers.roles.label.worker import make_worker
from subtone_workers.runtime.models.serving import kind_of_model
from subtone_workers.runtime.models.store import ModelStore
from subtone_workers.tools.doctor.finding import SetupFinding
from subtone_workers.tools.doctor.models import check_models


def test_a_default_task_of_another_kind_fails_as_it_would_in_a_worker(tmp_path):
    settings = Settings(home=tmp_path, kinds={"ticket": {"text": "subject", "tasks": ["intent"]}})
    failures = [finding for finding in check_models(settings, ()).findings if not finding.ok]
    assert failures == [SetupFinding.failed("model", "the task intent labels questions, not tickets")]


def test_the_doctor_and_a_default_worker_warn_of_a_kind_without_tasks(tmp_path, caplog):
    kinds = {"review": {"text": "a"}, "log": {"text": "a", "tasks": []}, "article": {"id": "guid"}}
    settings = Settings(home=tmp_path, kinds=kinds)
    (warning,) = [finding for finding in check_models(settings, ()).findings if finding.verdict != "ok"]
    assert warning.ok
    assert "[kinds.review]" in warning.detail
    make_worker(settings, None)
    assert warning.detail in caplog.messages


def test_an_untrained_task_is_told_how_to_train_it(tmp_path):
    (finding,) = check_models(Settings(home=tmp_path), ["mood"]).findings
    assert finding.detail.startswith("there is no task 'mood'")
    assert "subtone train FILE --task mood" in finding.detail


def test_a_kind_that_left_the_settings_is_traced_to_its_model(tmp_path):
    manifest = replace(ModelStore(str(tmp_path)).manifest("intent", None), kind="review")
    with pytest.raises(SubtoneError, match="the model of the task intent labels the kind 'review'"):
        kind_of_model(Settings(), manifest)
