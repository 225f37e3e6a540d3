from subtone_schemas.settings import Settings
from subtone_workers.tools.doctor.finding import SetupFinding
from subtone_workers.tools.doctor.models import check_models


def test_a_default_task_of_another_kind_fails_as_it_would_in_a_worker(tmp_path):
    settings = Settings(home=tmp_path, kinds={"ticket": {"text": "subject", "tasks": ["intent"]}})
    failures = [finding for finding in check_models(settings, ()).findings if not finding.ok]
    assert failures == [SetupFinding.failed("model", "the task intent labels questions, not tickets")]
