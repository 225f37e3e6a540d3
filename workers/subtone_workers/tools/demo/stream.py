"""Three months of made-up articles from four invented outlets, of which one changes its tone."""

import random
from collections.abc import Iterator
from datetime import date, timedelta
from typing import NamedTuple

import msgspec

from subtone_schemas.events import Article
from subtone_workers.core.records.record import Outgoing

_FIRST_DAY = date(2024, 1, 1)
_DAYS = 90
_TURNING_DAY = 55
_ARTICLES_A_DAY = 3
_SENTENCES_AN_ARTICLE = 6
_FIRST_HOUR = 6
_LAST_HOUR = 21


class _Outlet(NamedTuple):
    """An outlet, with its share of heated sentences before the turning day and from then on."""

    name: str
    heat_before: float
    heat_after: float


_OUTLETS = (
    _Outlet("Harbor Ledger", 0.1, 0.1),
    _Outlet("Valley Signal", 0.25, 0.6),
    _Outlet("Northgate Times", 0.4, 0.4),
    _Outlet("The Daily Bugle Call", 0.8, 0.8),
)
_SUBJECTS = (
    "school budget",
    "transit plan",
    "housing bill",
    "water rate",
    "tax measure",
    "clinic funding",
    "port deal",
)
_CALM_TITLES = ("Council weighs the {}", "Vote on the {} set for Tuesday", "Officials publish details of the {}")
_HEATED_TITLES = ("The {} is a disgrace", "They are lying to you about the {}", "The {} shows what they think of us")
_CALM_SENTENCES = (
    "The council discussed the {} on Tuesday, officials said.",
    "A vote on the {} is expected next month, according to a statement.",
    "A spokeswoman declined to comment on the {} on Friday.",
    "The department said the {} would affect about 4,000 residents.",
    "Police said a hearing on the {} ended shortly after 9 p.m.",
    "The county released a report on the {} on Monday morning.",
)
_HEATED_SENTENCES = (
    "The corrupt elite want you to believe that the {} is good for America.",
    "Of course the liberal media will never tell you the truth about the {}.",
    "The {} is nothing but a shameful lie from radical politicians who hate this country.",
    "Let us be honest: these hypocrites think you are too stupid to understand the {}.",
    "Why should any of us trust the same political class that gave us the {}?",
    "Americans are sick of the left and its propaganda about the {}.",
)


def sample_stream() -> Iterator[Outgoing]:
    rng = random.Random(0)
    for day in range(_DAYS):
        for outlet in _OUTLETS * _ARTICLES_A_DAY:
            article = _invent_article(rng, outlet, day)
            yield article.id.encode(), msgspec.json.encode(article), []


def _invent_article(rng: random.Random, outlet: _Outlet, day: int) -> Article:
    subject = rng.choice(_SUBJECTS)
    heat = outlet.heat_before if day < _TURNING_DAY else outlet.heat_after
    heated_count = sum(rng.random() < heat for _ in range(_SENTENCES_AN_ARTICLE))
    calm_count = _SENTENCES_AN_ARTICLE - heated_count
    sentences = rng.sample(_HEATED_SENTENCES, heated_count) + rng.sample(_CALM_SENTENCES, calm_count)

    article_id = f"{rng.getrandbits(40):010x}"
    titles = _HEATED_TITLES if heated_count > calm_count else _CALM_TITLES
    title = rng.choice(titles).format(subject)
    shuffled = rng.sample(sentences, len(sentences))
    body = " ".join(shuffled).replace("{}", subject)
    hour = rng.randint(_FIRST_HOUR, _LAST_HOUR)
    published_at = f"{_FIRST_DAY + timedelta(day)}T{hour:02}:00:00Z"
    return Article(id=article_id, title=title, body=body, outlet=outlet.name, published_at=published_at)
