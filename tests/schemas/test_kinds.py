from pathlib import Path

import pytest

from subtone_schemas.errors import SubtoneError
from subtone_schemas.loading import load_settings
from subtone_schemas.settings import Settings


def settings_from(content):
    Path("subtone.toml").write_text(content)
    return load_settings()


def test_the_built_in_kinds_keep_their_topics_and_tasks():
    kinds = {kind.name: (kind.topics, kind.output, kind.tasks) for kind in Settings().all_kinds}
    assert kinds == {
        "article": (("articles.raw",), "articles.labeled", ("hyperpartisan", "perspective")),
        "question": (("questions.raw",), "questions.labeled", ("intent", "subjectivity")),
        "post": (("posts.raw",), "posts.labeled", ("justification",)),
        "text": (("texts.raw",), "texts.labeled", ()),
    }


@pytest.mark.parametrize(
    ("text", "paths", "more_body_paths"),
    [
        ('"note"', {"id": "id", "body": "note"}, ()),
        ('["subject", "a.b"]', {"id": "id", "title": "subject", "body": "a.b"}, ()),
        ('["subject", "a.b", "c"]', {"id": "id", "title": "subject", "body": "a.b"}, ("c",)),
    ],
)
def test_a_new_kind_needs_only_its_text(text, paths, more_body_paths):
    settings = settings_from(f"[kinds.ticket]\ntext = {text}")
    ticket = settings.kind("ticket")
    assert (ticket.paths, ticket.more_body_paths) == (paths, more_body_paths)
    assert ticket.event_type(body="Help").kind == "ticket"
    assert {"tickets.raw", "tickets.labeled"} < set(settings.all_topics)


def test_a_plural_name_gets_no_second_s():
    reviews = settings_from('[kinds.reviews]\ntext = "a"').kind("reviews")
    assert (reviews.topics, reviews.output) == (("reviews.raw",), "reviews.labeled")


def test_an_entry_for_a_built_in_kind_changes_only_what_it_names():
    article = settings_from('[kinds.article]\ntopics = ["news", "wire"]\nid = "guid"').kind("article")
    assert (article.topics, article.output) == (("news", "wire"), "articles.labeled")
    assert article.mapped_fields == {"id": "guid"}
    assert article.tasks == ("hyperpartisan", "perspective")


def test_time_and_by_are_an_articles_date_and_outlet_and_further_fields_of_any_other_kind():
    settings = settings_from(
        '[kinds.article]\nby = "desk"\n[kinds.post]\nby = "forum"\n[kinds.ticket]\ntext = "a"\ntime = "time"'
    )
    assert settings.kind("article").mapped_fields == {"outlet": "desk"}
    assert settings.kind("ticket").paths == {"id": "id", "body": "a", "time": "time"}
    assert [(kind.name, kind.time, kind.by) for kind in settings.monitored_kinds] == [
        ("article", "published_at", "desk"),
        ("post", None, "forum"),
        ("ticket", "time", None),
    ]


@pytest.mark.parametrize("path", ["", " ", "*", "meta.*", "a.**.b", "$", "$.meta", ".meta", "a..b", "a[*].b", "a[]"])
def test_a_carried_path_that_can_never_match_is_refused(path):
    with pytest.raises(SubtoneError, match=r"input\.article\.carry\.1: the path .* can never match"):
        settings_from(f'[input.article]\ncarry = ["fine", "{path}"]')


def test_odd_names_that_keys_and_columns_have_may_be_carried():
    paths = ["$oid", "_id.$oid", "No.", "Price [USD]", "Name*", "@timestamp", "a.0.b"]
    assert list(settings_from(f"[input.article]\ncarry = {paths}").kind("article").carry) == paths


def test_a_variable_renames_a_topic_of_any_kind(monkeypatch):
    monkeypatch.setenv("SUBTONE_TOPICS__ARTICLES_RAW", "news")
    monkeypatch.setenv("SUBTONE_TOPICS__TICKETS_LABELED", "tagged")
    settings = settings_from('[kinds.ticket]\ntext = "note"\noutput = "done"')
    assert settings.kind("article").topics == ("news",)
    assert settings.kind("ticket").output == "tagged"


def test_only_a_kind_that_nothing_asks_for_is_optional():
    assert [kind.name for kind in Settings().all_kinds if kind.is_optional] == ["text"]
    assert not settings_from('[kinds.text]\ntasks = "tags"').kind("text").is_optional


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('[kinds.ticket]\nid = "a"', "kinds.ticket needs `text`"),
        ("[kinds.ticket]\ntext = []", "kinds.ticket.text"),
        ('[kinds.ticket]\ntext = "a"\ntopic = "b"', "there is no setting kinds.ticket.topic"),
        ('[kinds."../up"]\ntext = "a"', "no valid name"),
        ('[kinds.ticket]\ntext = "a"\ntopics = ["articles.raw"]', "articles.raw is used twice"),
        ('[kinds.ticket]\ntext = "a"\ntopics = "t"\noutput = "t"', "its own output"),
        ('[topics]\ntickets_raw = "t"', "there is no setting topics.tickets_raw"),
        ('[kinds.ticket]\ntext = "a"\ntopic = "b"', "did you mean kinds.ticket.topics"),
        ('[topics]\narticle_raw = "t"', "did you mean topics.articles_raw"),
        ('brokr = "b"', "did you mean broker"),
        ('[kinds.ticket]\ntext = "a"\nnamespace = "b"', "belongs at the top of the file"),
        ('[kinds.ticket]\ntext = "a"\ncarry = ["b"]', "`carry` belongs under .input.ticket"),
        ('[input.post]\nenrich = "ml"', "`enrich` belongs under .kinds.post"),
        ("[kafka]\nzzz = 1", "there is no setting kafka.zzz$"),
        ('[kinds.posts]\ntext = "a"', "posts.raw is used twice"),
        ('[kinds.ticket]\ntext = "a"\ntopics = "a b"', "'a b' is no valid name for a topic"),
        ('[topics]\nalerts = ".."', "no valid name for a topic"),
        ("[input.ticket]\nid_from_key = true", "there is no kind 'ticket'"),
        ('[input.article.fields]\nby = "desk"', "input.article.fields maps by"),
        ('[tasks.tags]\nkind = "ticket"', "there is no kind 'ticket'"),
    ],
)
def test_a_bad_kind_is_refused_with_its_cause(content, cause):
    with pytest.raises(SubtoneError, match=cause):
        settings_from(content)
