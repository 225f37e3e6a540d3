import pytest

from subtone_schemas.settings import Settings
from subtone_workers.tools.doctor.diagnosis import diagnose


@pytest.mark.parametrize("role", ["worker", "archive", "monitor"])
def test_a_missing_built_in_kind_is_a_warning_once_the_role_has_another_to_read(bare_rig, kafka, tmp_path, role):
    topics = bare_rig.topics
    kinds = {"question": {"by": "team"}}
    settings = Settings(broker=kafka.address, home=tmp_path, topics=topics.model_dump(), kinds=kinds)
    bare_rig.create(topics.dead_letter, topics.feedback, topics.alerts, topics.by_outlet)
    bare_rig.create(topics.state, config={"cleanup.policy": "compact"})

    def verdicts_on_articles(tasks=None, kind=None):
        findings = diagnose(settings, role, tasks, kind).findings
        return {finding.verdict for finding in findings if topics.articles_labeled in finding.detail}

    assert verdicts_on_articles() == {"FAIL"}
    bare_rig.create(topics.questions_raw, topics.questions_labeled)
    assert verdicts_on_articles() == {"warn"}
    assert diagnose(settings, role, None, None).ok
    assert verdicts_on_articles(["intent", "perspective"], settings.kind("article")) == {"FAIL"}
