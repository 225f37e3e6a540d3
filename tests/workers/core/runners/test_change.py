import json
import math
import random
from typing import get_args

import numpy as np
import pytest

from benchmarks.rig import wait_for
from subtone_schemas.events import Article
from subtone_schemas.features import ChangeMethod
from subtone_schemas.settings import Settings
from subtone_workers import Labeler
from subtone_workers.core.runners.change.story import Story, graph_cut
from subtone_workers.core.runners.change.traits import WORD, Reader, Traits
from subtone_workers.core.text.tagging import taggable
from tests.support.cli import subtone
from tests.support.texts import sentence


def traits(words, verbs=10, organizations=2, figures=3, negative=4):
    return Traits(
        np.array([(word, 1) for word in sorted(words)], WORD).tobytes(), verbs, organizations, figures, negative
    )


def articles(count):
    draw = random.Random(0)
    return [
        {
            "id": str(number),
            "published_at": f"2024-01-01T{number // 60:02}:{number % 60:02}:00Z",
            "tags": [["Food", "sport", "travel"][number % 3]],
            "body": sentence(draw, draw.choice(["food", "sport", "travel"]), 20),
        }
        for number in range(count)
    ]


def test_the_cut_is_the_papers_formula():
    neighbors = [traits([], 1, 1, 2), traits([], 3, 3, 4)]
    a, b = math.sqrt(1 / 10 * 1 / 2) * 6, 0.95 * math.sqrt(7 - 3) * math.sqrt(1 / 5 * 1 / 5) * 2.5
    assert graph_cut(traits([], 3, 1, 7, 6), neighbors, 2.5) == pytest.approx(a - b)
    assert graph_cut(traits([], 3, 1, 2, 6), neighbors, 2.5) == 1


@pytest.mark.parametrize("method", get_args(ChangeMethod))
def test_new_words_are_a_change_and_the_usual_ones_are_not(method):
    story, draw = Story(), random.Random(0)
    for number in range(300):
        story.judge(str(number), traits(draw.sample(range(300), 100)), method)
    latest = np.frombuffer(story.articles["299"].words, WORD)["hash"].tolist()
    assert not story.judge("again", traits(latest, figures=0), method)[0]
    moves_on, factors = story.judge("new", traits(range(1000, 1100), figures=0), method)
    assert moves_on and (factors["new_words"], factors["new_share"], factors["jaccard"], factors["cut"]) == (
        100,
        1,
        0,
        1,
    )
    assert len(story.articles) == 20 and len(story.novelties) <= 200


def test_the_default_knows_a_story_retold_after_its_neighbors_have_passed():
    flags = []
    for method in ("fresh", "jaccard"):
        story, draw = Story(), random.Random(0)
        for number in range(30):
            story.judge(str(number), traits(range(900, 1000) if number == 18 else draw.sample(range(300), 100)), method)
        flags.append(story.judge("retold", traits(range(910, 1010)), method)[0])
    assert flags == [False, True]


def test_the_tagger_finds_verbs_organizations_figures_and_losses(tagger):
    body = "The flood killed 40 people and destroyed 300 homes. Microsoft donated $5 million in 2019. Nurses arrived."
    (found,) = Reader(tagger).read([Article(body=body)])
    assert (found.verbs, found.organizations, found.figures, found.negative) == (4, 1, 3, 1)


def test_the_tagger_gets_no_long_run_and_no_padding():
    assert taggable(" " * 20_000 + "<p>Floods</p> \n\n come" + "!" * 9000, 100) == "Floods\ncome" + "!" * 56


def test_a_file_is_judged_in_order_of_time_and_answered_in_its_own(tagger):
    records = [*articles(45), {"id": "untagged", "body": "The oven is hot and the team is late."}]
    labeler = Labeler("article", ["change", "hyperpartisan"])
    forward, backward = labeler.label(records), labeler.label(records[::-1])
    assert [event.labels for event in forward] == [event.labels for event in backward[::-1]]
    results = [event.labels["change"] for event in forward]
    assert {each.label for each in results[3:-1]} == {"change", "routine"}
    assert (results[0].issue, results[-1].abstained) == ("food", "off_topic")
    assert {"score", "novelty", "cut"} <= results[5].factors.keys() and "hyperpartisan" in forward[0].labels


def test_a_configured_query_names_the_issue(tagger):
    settings = Settings(tagger=tagger, change={"issues": {"Floods": ["flood", "high water"]}})
    titles = ["High-water mark is reached in the town", "A floodlight fails at the game tonight"]
    events = Labeler("article", ["change"], settings=settings).label([{"title": title} for title in titles])
    assert [(e.labels["change"].label, e.labels["change"].abstained) for e in events] == [
        ("change", None),
        (None, "off_topic"),
    ]


def test_change_needs_a_process_of_its_own(tagger):
    assert "process of its own" in subtone("worker", "--task", "change", "--task", "intent").stderr


def test_a_stream_gives_the_files_answers_through_a_kill(tagger, bare_rig):
    rig, topics, records = bare_rig, bare_rig.topics, articles(90)
    rig.environment["SUBTONE_TAGGER"] = tagger
    rig.create(topics.articles_raw, partitions=1)
    rig.create(topics.articles_labeled, topics.by_issue, topics.state, topics.dead_letter)
    first = rig.start("worker", "--task", "change")
    rig.send(topics.articles_raw, [("key", each) for each in records[:40]])
    rig.drain(topics.articles_raw)
    rig.send(topics.articles_raw, [*(("key", each) for each in records[40:70]), ("bad", b"{")])
    wait_for(lambda: first.running() and rig.end(topics.articles_labeled) >= 70)
    first.stop(kill=True)
    rig.send(topics.articles_raw, [*(("key", each) for each in records[70:]), ("gone", None)])
    rig.start("worker", "--task", "change")
    wait_for(lambda: b"gone" in {message.key() for message in rig.read(topics.articles_labeled)}, 120)
    expected = {event.id: event.labels["change"] for event in Labeler("article", ["change"]).label(records)}
    wait_for(lambda: {event["id"] for event in rig.events(topics.articles_labeled)} == expected.keys())
    for event in rig.events(topics.articles_labeled):
        result, wanted = event["labels"]["change"], expected[event["id"]]
        assert (result["label"], result["factors"]) == (wanted.label, wanted.factors)
        assert event["source"]["topic"] == topics.articles_raw
    assert {message.key() for message in rig.read(topics.dead_letter)} == {b"bad"}


def test_labels_and_tombstones_of_one_key_keep_their_order_whatever_their_issues(tagger, bare_rig):
    rig, topics = bare_rig, bare_rig.topics
    rig.create(topics.articles_raw, topics.articles_labeled, topics.by_issue, topics.state, partitions=6)
    turns = [article if number % 4 != 1 else None for number, article in enumerate(articles(8))]
    rig.send(topics.articles_raw, [(key, article and article | {"id": key}) for article in turns for key in "abc"])
    rig.start("worker", "--task", "change", SUBTONE_TAGGER=tagger)
    wait_for(lambda: rig.end(topics.articles_labeled) == 24, 120)
    outputs = rig.read(topics.articles_labeled)
    for key in (b"a", b"b", b"c"):
        issues = [
            each.value() and json.loads(each.value())["labels"]["change"]["issue"]
            for each in outputs
            if each.key() == key
        ]
        assert issues == [article and article["tags"][0].lower() for article in turns]
