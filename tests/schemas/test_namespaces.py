import pytest

from subtone_schemas.errors import SubtoneError
from subtone_schemas.loading import load_settings
from subtone_schemas.settings import Settings


def test_no_namespace_keeps_every_name():
    settings = Settings(home="/data", archive="s3://bucket/archive/?region=eu")
    assert settings.group_name("subtone-worker") == "subtone-worker"
    assert settings.archive_location == "s3://bucket/archive/?region=eu"
    assert settings.model_store_location == "/data/models"
    assert (settings.topics.state, settings.index.field) == ("subtone.state", "subtone")


def test_two_namespaces_share_only_their_inputs():
    kinds = {"ticket": {"text": "note"}}
    staging = Settings(namespace="staging", kinds=kinds)
    shared_topics = set(staging.all_topics) & set(Settings(kinds=kinds).all_topics)
    assert shared_topics == {"articles.raw", "questions.raw", "posts.raw", "texts.raw", "tickets.raw"}
    assert all(topic.startswith("staging.") for topic in set(staging.all_topics) - shared_topics)
    assert staging.group_name("subtone-worker") == "staging.subtone-worker"
    assert staging.index.field == "subtone_staging"


def test_named_topics_and_fields_stay_and_named_groups_and_folders_get_the_namespace(monkeypatch):
    monkeypatch.setenv("SUBTONE_NAMESPACE", "staging")
    monkeypatch.setenv("SUBTONE_TOPICS__FEEDBACK", "labels.feedback")
    settings = load_settings(
        group="mine",
        archive="s3://bucket?region=eu",
        model_store="what?/",
        index={"field": "subtone"},
        kinds={"article": {"output": "news"}},
    )
    assert (settings.topics.feedback, settings.topics.alerts) == ("labels.feedback", "staging.drift.alerts")
    assert (settings.kind("article").output, settings.index.field) == ("news", "subtone")
    assert settings.group_name("subtone-worker") == "staging.mine"
    assert settings.archive_location == "s3://bucket/namespace=staging?region=eu"
    assert settings.model_store_location == "what?/namespace=staging"


@pytest.mark.parametrize("namespace", ["../up", "a.b", "a b", "x" * 65])
def test_a_namespace_that_is_no_plain_name_is_refused(namespace):
    with pytest.raises(SubtoneError, match="namespace: use up to 64"):
        load_settings(namespace=namespace)
