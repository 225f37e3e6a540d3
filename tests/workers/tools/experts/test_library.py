import json
import logging
import os
import random
from pathlib import Path

import pytest

from subtone_schemas.errors import SubtoneError
from subtone_schemas.events import Article
from subtone_schemas.position import Position
from subtone_workers.runtime.archive import tables
from subtone_workers.runtime.archive.store import Archive
from subtone_workers.runtime.archive.upkeep import forget
from tests.support.cli import invoke, subtone, write_lines
from tests.support.texts import sentence

pytestmark = pytest.mark.usefixtures("tagger")

BEATS = [
    ("Ada Quill", "Post", "food", 15),
    ("Ben Ink", "Post", "sport", 40),
    ("Ben Ink", "Post", "food", 3),
    ("Cy Reed", "Example Institute", "food", 5),
    ("Di Page", "Times", "travel", 20),
]


def make_articles():
    draw = random.Random(0)
    articles = []
    for author, outlet, topic, count in BEATS:
        for number in range(count):
            body = sentence(draw, topic, 150)
            articles.append({"id": f"{author} {topic} {number}", "outlet": outlet, "authors": [author], "body": body})
    return articles


@pytest.fixture
def query_experts(capsys):
    """Runs the command in this process, so that spaCy is loaded and the sampler compiled only once."""

    def query(*arguments):
        invoke("experts", *arguments, "--json")
        return json.loads(capsys.readouterr().out)

    return query


def test_authors_are_ranked_by_network_and_a_second_query_uses_the_fit(query_experts, caplog):
    caplog.set_level(logging.INFO)
    path = write_lines("articles.jsonl", make_articles())
    ranking = query_experts("garlic dinners", path)
    assert "Fitting" in caplog.text
    assert ranking["news"][0]["author"] == "Ada Quill"
    assert ranking["policy"][0]["author"] == "Cy Reed"
    assert all("food" in article["id"] for article in ranking["news"][0]["articles"])

    in_another_process = subtone("experts", "referee", path)
    assert not in_another_process.stderr
    assert in_another_process.stdout.index("Ben Ink") < in_another_process.stdout.index("Policy outlets")
    with pytest.raises(SubtoneError, match="no word of the query"):
        query_experts("zeppelin", path)


def test_an_erased_article_leaves_the_archives_ranking_and_its_fit(query_experts):
    archive = Archive(str(Path(os.environ["SUBTONE_HOME"], "archive")))
    with pytest.raises(SubtoneError, match="the archive is read, and it has 0"):
        query_experts("garlic")

    table = tables.raw("article")
    articles = [Article(**fields) for fields in make_articles()]
    archive.append(table, tables.struct_rows(table, articles, [Position(1, 0, 0)] * len(articles)))
    assert query_experts("garlic")["policy"]

    ids = [article.id for article in articles if article.outlet == "Example Institute"]
    archive.add_erasures("article", ids, [Position(2, 0, 9)] * len(ids))
    assert query_experts("garlic")["policy"] == []

    forget(archive, "article", ids)
    assert not archive.folder.list("experts/fits")
