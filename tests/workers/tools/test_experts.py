import json
import os
import random
from pathlib import Path

import numpy as np
import pytest

from subtone_schemas.events import Article
from subtone_schemas.position import Position
from subtone_training.evaluation.ranking_metrics import measure_ranking
from subtone_workers.runtime.archive import tables
from subtone_workers.runtime.archive.store import Archive
from subtone_workers.runtime.archive.upkeep import forget
from subtone_workers.tools.experts.bylines import people_in
from subtone_workers.tools.experts.ranking import words_of
from subtone_workers.tools.experts.sampler import Documents, Sampler
from tests.support.cli import subtone, write_lines
from tests.support.texts import sentence


def planted(word_signal, topics=4, count=400, length=60):
    """Each document has one topic, which its words show so often, and its title always."""
    random = np.random.default_rng(0)
    truth = np.arange(count) % topics
    shown = np.where(
        random.random((count, length)) < word_signal, truth[:, None], random.integers(topics, size=(count, length))
    )
    words = (shown * 25 + random.integers(25, size=shown.shape)).astype(np.int32).ravel()
    context_starts = np.r_[0, np.tile([1, 0, 0, 0, 0, 0], count).cumsum()]
    sizes = np.array([topics, 0, 0, 0, 0, 0], np.int32)
    return truth, Documents(
        words, np.arange(count + 1) * length, 25 * topics, truth.astype(np.int32), context_starts, sizes
    )


def purity(truth, documents, gamma, topics=4):
    sampler = Sampler(documents, topics, gamma)
    for _ in range(150):
        sampler.sweep()
    assert sampler.by_word.sum() == sampler.by_document.sum() == len(documents.words)
    assert sampler.by_word.min() >= 0
    found = sampler.by_document.argmax(axis=1)
    return sum(np.bincount(truth[found == topic], minlength=1).max() for topic in range(topics)) / len(truth)


def test_planted_topics_are_recovered():
    assert purity(*planted(0.9), gamma=1e6) > 0.95
    assert purity(*planted(0.9, topics=18), gamma=1e6, topics=36) > 0.9


def test_contexts_recover_topics_that_the_words_hardly_show():
    assert purity(*planted(0.1), gamma=1e6) < 0.6 < 0.74 < purity(*planted(0.1), gamma=0.1)


@pytest.mark.parametrize(
    ("byline", "people"),
    [
        (["By Ada Quill and Ben Ink, Jr."], ["Ada Quill", "Ben Ink, Jr."]),
        (["Analysis Ada Quill", "ada  quill", "Senior Political Reporter"], ["ada quill"]),
        (["Associated Press", "Story Count", "Avatar_Large Url", "ada@example.com", "Staff", "Ada.Q Site.Com"], []),
        (["By ADA QUILL (AP)", "Ben Ink - CNN", "cy@example.com (Cy Press)"], ["ADA QUILL", "Ben Ink", "Cy Press"]),
        (["Ada Quill, Ben Ink, Staff Writers, Reuters"], ["Ada Quill", "Ben Ink"]),
        (["Ada Quill, Washington Post", "Example Beacon", "Cnn Editor-At-Large"], ["Ada Quill"]),
        (["Quill, Ada", "Ben Ink/Cy Reed"], ["Ada Quill", "Ben Ink", "Cy Reed"]),
        (["Ada Quill", "Side Bar", "Next Name", "Other Name"], ["Ada Quill"]),
        (['"Zoë O\'Neil"', "J.D. van der Berg"], ["Zoë O'Neil", "J.D. van der Berg"]),
    ],
)
def test_a_byline_gives_its_people(byline, people):
    assert people_in(byline, "example beacon", trusted=False) == people


def test_plurals_fold_and_words_that_only_look_like_them_do_not():
    assert (
        words_of("Guns taxes families churches, Texas news crisis 5G 2020")
        == "gun tax family church texas news crisis 5g".split()
    )


def test_ranking_metrics_by_hand():
    truth = {"a": 9, "b": 5, "c": 3, "d": 1}
    assert measure_ranking(list("abc"), truth, 3) == pytest.approx((1, 1, 1))
    precision, average, ndcg = measure_ranking(list("xad"), truth, 3)
    assert (precision, average) == pytest.approx((1 / 3, 1 / 2 / 3))
    assert ndcg == pytest.approx((92 + 88.5 / np.log2(3)) / (92 + 92 + 88.5 / np.log2(3)))
    assert measure_ranking([], truth, 3) == (0, 0, 0)


def articles():
    draw = random.Random(0)
    beats = [("Ada Quill", "Post", "food", 15), ("Ben Ink", "Post", "sport", 40), ("Ben Ink", "Post", "food", 3)]
    beats += [("Cy Reed", "Example Institute", "food", 5), ("Di Page", "Times", "travel", 20)]
    return [
        {"id": f"{author} {topic} {n}", "outlet": outlet, "authors": [author], "body": sentence(draw, topic, 150)}
        for author, outlet, topic, count in beats
        for n in range(count)
    ]


def test_authors_are_ranked_by_network_and_a_second_query_uses_the_fit(tagger):
    path = write_lines("articles.jsonl", articles())
    first = subtone("experts", "garlic dinners", path, "--json")
    found = json.loads(first.stdout)
    assert [[each["author"] for each in found[network]][:1] for network in ("news", "policy")] == [
        ["Ada Quill"],
        ["Cy Reed"],
    ]
    assert all("food" in each["id"] for each in found["news"][0]["articles"])
    second = subtone("experts", "referee", path)
    assert "Fitting" in first.stderr and not second.stderr
    assert second.stdout.index("Ben Ink") < second.stdout.index("Policy outlets")
    assert "no word of the query" in subtone("experts", "zeppelin", path).stderr


def test_an_erased_article_leaves_the_archives_ranking_and_its_fit(tagger):
    archive, table = Archive(str(Path(os.environ["SUBTONE_HOME"], "archive"))), tables.raw("article")
    assert "the archive is read, and it has 0" in subtone("experts", "garlic").stderr
    events = [Article(**each) for each in articles()]
    archive.append(table, tables.struct_rows(table, events, [Position(1, 0, 0)] * len(events)))
    assert json.loads(subtone("experts", "garlic", "--json").stdout)["policy"]
    ledger, ids = tables.erasures("article"), [each.id for each in events if each.outlet == "Example Institute"]
    archive.write(ledger.folder, ledger.rows({"id": ids}, [Position(2, 0, 9)] * len(ids)))
    assert json.loads(subtone("experts", "garlic", "--json").stdout)["policy"] == []
    forget(archive, "article", ids)
    assert not archive.folder.list("experts/fits")
