import pytest

from subtone_schemas.errors import SubtoneError
from subtone_schemas.loading import load_settings


def kind_routed_to(*topics):
    return {"text": "text", "routes": [{"task": "tags", "label": "spam", "topic": topic} for topic in topics]}


@pytest.mark.parametrize(
    ("kinds", "message"),
    [
        ({"a": kind_routed_to("as.raw")}, r"routes loop \(a -> a\)"),
        (
            {"a": kind_routed_to("bs.raw"), "b": kind_routed_to("cs.raw"), "c": kind_routed_to("spam", "as.raw")},
            r"routes loop \(a -> b -> c -> a\)",
        ),
        ({"a": kind_routed_to("as.labeled")}, "the output of the kind a"),
        ({"a": kind_routed_to("posts.labeled")}, "the output of the kind post"),
        ({"a": kind_routed_to("labels.feedback")}, "one of Subtone's own topics"),
        ({"a": kind_routed_to("no spaces")}, "no valid name for a topic"),
        ({"a": {"text": "text", "enrich": "meta.ml"}}, "one top-level field"),
        ({"a": {"text": ["subject", "text"], "enrich": "subject"}}, "one of the event's own fields"),
        ({"a": {"text": "blocks.text", "enrich": "blocks"}}, "one of the event's own fields"),
    ],
)
def test_an_output_that_would_loop_or_do_harm_is_refused(kinds, message):
    with pytest.raises(SubtoneError, match=message):
        load_settings(kinds=kinds)


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ({}, "either `label` or `abstained`"),
        ({"label": "spam", "abstained": "uncertain"}, "either `label` or `abstained`"),
        ({"abstained": "uncertain", "min_score": 0.5}, "does not go with `abstained`"),
        ({"abstained": "unsure"}, "'uncertain', 'off_topic'"),
        ({"label": "spam", "min_score": 80}, "routes.0.min_score"),
        ({"label": "spam", "min_scor": 0.8}, "did you mean kinds.a.routes.0.min_score"),
    ],
)
def test_a_condition_that_makes_no_sense_is_refused(condition, message):
    with pytest.raises(SubtoneError, match=message):
        load_settings(kinds={"a": {"text": "text", "routes": [{"task": "tags", "topic": "spam"} | condition]}})


def test_routes_may_share_a_topic_or_feed_another_kind_and_each_topic_is_listed_once():
    settings = load_settings(kinds={"a": kind_routed_to("spam", "bs.raw", "spam"), "b": kind_routed_to("spam")})
    assert settings.all_topics.count("spam") == settings.all_topics.count("bs.raw") == 1
