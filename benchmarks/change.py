"""The `change` methods on real issue streams: with rewritten repeats put in, and on a model-labelled sample."""

import random
import sys
import time
import tomllib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, get_args

import numpy as np
from msgspec.structs import replace
from sklearn.metrics import precision_recall_fscore_support

from benchmarks.common import print_header, print_row
from benchmarks.programs import tagger_folder
from subtone_schemas.command_settings import ChangeMethod
from subtone_schemas.events import Article
from subtone_schemas.loading import load_settings
from subtone_training.release.starters import public_events
from subtone_workers.core.runners.change.story import Story
from subtone_workers.core.runners.change.traits import TraitReader, Traits
from subtone_workers.core.text.sentences import sentence_spans

_LABELS = tomllib.loads(Path(__file__).with_name("change_labels.toml").read_text(encoding="utf-8"))
_OTHER_ISSUES = ("environment", "trade", "abortion", "russia")
_STREAM_LENGTH = 100
_LEAD_UP = 20
_REPEAT_PREFIX = "repeat"
_REPEAT_CHANCE = 0.25
_RECENT_ARTICLES = 10
_KEPT_SENTENCES = (0.5, 0.9)
_BACKGROUND_ONE_IN = 5
_DROPPED_WORDS = 0.08
_SYNONYMS = {
    "said": "stated",
    "says": "states",
    "told": "informed",
    "people": "individuals",
    "big": "large",
    "new": "fresh",
    "help": "assist",
    "show": "reveal",
    "plan": "proposal",
    "called": "termed",
    "make": "create",
    "many": "numerous",
    "also": "additionally",
    "but": "yet",
    "bill": "measure",
}


class ReadArticle(NamedTuple):
    id: str
    traits: Traits

    @property
    def is_repeat(self) -> bool:
        return self.id.startswith(_REPEAT_PREFIX)


Stream = list[ReadArticle]


def main(data: Path) -> None:
    articles = _articles_by_date(data)
    is_change_by_id = _labelled_sample()
    reader = TraitReader(tagger_folder() or load_settings().tagger)
    rng = random.Random(0)
    streams = []
    started = time.process_time()
    for issue in (*_LABELS, *_OTHER_ISSUES):
        mixed = _with_repeats(_issue_articles(articles, issue, is_change_by_id), rng)
        all_traits = reader.read(mixed)
        streams.append([ReadArticle(article.id, traits) for article, traits in zip(mixed, all_traits, strict=True)])
    seconds = time.process_time() - started

    real_streams = [_without_repeats(stream) for stream in streams]
    count = sum(map(len, streams))
    real_count = sum(map(len, real_streams))
    print(f"{real_count} articles and {count - real_count} repeats, read at {count / seconds:.0f} a CPU-second")
    print(f"{sum(is_change_by_id.values())} of {len(is_change_by_id)} labelled articles are changes\n")
    print_header("Method", "Repeats flagged", "Real articles flagged", "Precision", "Recall", "F1", "Accuracy")
    for method in get_args(ChangeMethod):
        flagged_shares = _flagged_shares(_flags(streams, method))
        scores = _scores(_flags(real_streams, method), is_change_by_id)
        print_row(f"`{method}`", *flagged_shares, *scores)


def _articles_by_date(data: Path) -> list[Article]:
    events = public_events(data, [f"news_{year}" for year in range(2017, 2021)], "article")
    articles = [event for event in events if isinstance(event, Article)]
    return sorted(articles, key=lambda article: article.published_at or "")


def _labelled_sample() -> dict[str, bool]:
    is_change_by_id: dict[str, bool] = {}
    for ids_by_label in _LABELS.values():
        for label, ids in ids_by_label.items():
            is_change_by_id |= dict.fromkeys(ids, label == "change")
    return is_change_by_id


def _issue_articles(articles: Sequence[Article], issue: str, labelled_ids: Collection[str]) -> list[Article]:
    """Return a stretch of the issue's articles, which begins a little before the first labelled one."""
    on_issue = [article for article in articles if issue in article.tags]
    labelled_rows = (row for row, article in enumerate(on_issue) if article.id in labelled_ids)
    first = max(0, next(labelled_rows, 0) - _LEAD_UP)
    return on_issue[first : first + _STREAM_LENGTH]


def _with_repeats(real: Sequence[Article], rng: random.Random) -> list[Article]:
    mixed = []
    for row, article in enumerate(real):
        mixed.append(article)
        if row >= _LEAD_UP and rng.random() < _REPEAT_CHANCE:
            recent = real[row - rng.randrange(_RECENT_ARTICLES)]
            older = real[rng.randrange(row)]
            mixed.append(_rewritten(recent, older, rng))
    return mixed


def _without_repeats(stream: Stream) -> Stream:
    return [article for article in stream if not article.is_repeat]


def _rewritten(article: Article, older: Article, rng: random.Random) -> Article:
    """Return the article as another desk might tell it: cut, reordered, reworded, and padded with old background."""
    sentences = _sentences(article)
    background = _sentences(older)
    kept = rng.sample(sentences, round(len(sentences) * rng.uniform(*_KEPT_SENTENCES)))
    kept += rng.sample(background, len(background) // _BACKGROUND_ONE_IN)
    # The id is drawn before the words. Another order would give other repeats, and so other figures.
    repeat_id = f"{_REPEAT_PREFIX} {rng.random()}"
    words = []
    for word in " ".join(kept).split():
        if rng.random() > _DROPPED_WORDS:
            words.append(_SYNONYMS.get(word, word))
    return replace(article, id=repeat_id, body=" ".join(words))


def _sentences(article: Article) -> list[str]:
    body = article.body or ""
    return [body[start:end] for start, end in sentence_spans(body)]


def _flags(streams: Sequence[Stream], method: ChangeMethod) -> dict[str, bool]:
    """Return, by id, whether the method takes each article for a change."""
    flags = {}
    for stream in streams:
        story = Story()
        for article in stream:
            flags[article.id] = story.judge(article.id, article.traits, method).is_change
    return flags


def _flagged_shares(flags: Mapping[str, bool]) -> list[str]:
    of_repeats = []
    of_real_articles = []
    for article_id, is_flagged in flags.items():
        if article_id.startswith(_REPEAT_PREFIX):
            of_repeats.append(is_flagged)
        else:
            of_real_articles.append(is_flagged)
    return [f"{np.mean(of_repeats):.0%}", f"{np.mean(of_real_articles):.0%}"]


def _scores(flags: Mapping[str, bool], is_change_by_id: Mapping[str, bool]) -> list[str]:
    expected = np.array(list(is_change_by_id.values()))
    predicted = np.array([flags[article_id] for article_id in is_change_by_id])
    precision, recall, f1, _ = precision_recall_fscore_support(expected, predicted, average="binary")
    accuracy = np.mean(expected == predicted)
    return [f"{score:.2f}" for score in (precision, recall, f1, accuracy)]


if __name__ == "__main__":
    main(Path(sys.argv[1]))
