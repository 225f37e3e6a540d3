import math
import random
from typing import get_args

import numpy as np
import pytest

from subtone_schemas.command_settings import ChangeMethod
from subtone_schemas.events import Article
from subtone_schemas.settings import Settings
from subtone_workers import Labeler
from subtone_workers.core.runners.change.story import Story, graph_cut
from subtone_workers.core.runners.change.traits import WORD, TraitReader, Traits
from tests.support.stories import tagged_articles


def traits(words, verbs=10, organizations=2, figures=3, negative=4):
    word_counts = np.array([(word, 1) for word in sorted(words)], WORD)
    return Traits(word_counts.tobytes(), verbs, organizations, figures, negative)


def usual_traits(rng):
    return traits(rng.sample(range(300), 100))


def test_the_cut_is_the_papers_formula():
    neighbors = [traits([], verbs=1, organizations=1, figures=2), traits([], verbs=3, organizations=3, figures=4)]
    with_more_figures = traits([], verbs=3, organizations=1, figures=7, negative=6)
    with_fewer_figures = traits([], verbs=3, organizations=1, figures=2, negative=6)
    term_a = math.sqrt(1 / 10 * 1 / 2) * 6
    term_b = 0.95 * math.sqrt(7 - 3) * math.sqrt(1 / 5 * 1 / 5) * 2.5
    assert graph_cut(with_more_figures, neighbors, usual_negative=2.5) == pytest.approx(term_a - term_b)
    assert graph_cut(with_fewer_figures, neighbors, usual_negative=2.5) == 1


@pytest.mark.parametrize("method", get_args(ChangeMethod))
def test_new_words_are_a_change_and_the_usual_ones_are_not(method):
    story = Story()
    rng = random.Random(0)
    for number in range(300):
        story.judge(str(number), usual_traits(rng), method)
    latest_words = np.frombuffer(story.articles["299"].words, WORD)["hash"].tolist()
    assert not story.judge("again", traits(latest_words, figures=0), method).is_change

    verdict = story.judge("new", traits(range(1000, 1100), figures=0), method)
    assert verdict.is_change
    assert {"new_words": 100, "new_share": 1, "jaccard": 0, "cut": 1}.items() <= verdict.factors.items()
    assert len(story.articles) == 20
    assert len(story.novelties) <= 200


@pytest.mark.parametrize(("method", "is_change"), [("fresh", False), ("jaccard", True)])
def test_only_the_default_knows_a_story_retold_after_its_neighbors_have_passed(method, is_change):
    story = Story()
    rng = random.Random(0)
    for number in range(30):
        article = traits(range(900, 1000)) if number == 18 else usual_traits(rng)
        story.judge(str(number), article, method)
    assert story.judge("retold", traits(range(910, 1010)), method).is_change == is_change


def test_the_tagger_finds_verbs_organizations_figures_and_losses(tagger):
    body = "The flood killed 40 people and destroyed 300 homes. Microsoft donated $5 million in 2019. Nurses arrived."
    (found,) = TraitReader(tagger).read([Article(body=body)])
    assert (found.verbs, found.organizations, found.figures, found.negative) == (4, 1, 3, 1)


def test_a_file_is_judged_in_order_of_time_and_answered_in_its_own(tagger):
    records = [*tagged_articles(45), {"id": "untagged", "body": "The oven is hot and the team is late."}]
    labeler = Labeler("article", ["change", "hyperpartisan"])
    forward = labeler.label(records)
    backward = labeler.label(records[::-1])
    assert [event.labels for event in forward] == [event.labels for event in backward[::-1]]
    results = [event.labels["change"] for event in forward]
    assert {result.label for result in results[3:-1]} == {"change", "routine"}
    assert (results[0].issue, results[-1].abstained) == ("food", "off_topic")
    assert {"score", "novelty", "cut"} <= results[5].factors.keys()
    assert "hyperpartisan" in forward[0].labels


def test_a_configured_query_names_the_issue(tagger):
    settings = Settings(tagger=tagger, change={"issues": {"Floods": ["flood", "high water"]}})
    titles = ["High-water mark is reached in the town", "A floodlight fails at the game tonight"]
    events = Labeler("article", ["change"], settings=settings).label([{"title": title} for title in titles])
    on_issue, off_issue = [event.labels["change"] for event in events]
    assert (on_issue.label, on_issue.abstained) == ("change", None)
    assert (off_issue.label, off_issue.abstained) == (None, "off_topic")
