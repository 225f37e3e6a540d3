"""Three months of made-up articles from four invented outlets, of which one changes its tone."""

import random
from collections.abc import Iterator
from datetime import date, timedelta

import msgspec

from subtone_schemas.events import Article
from subtone_workers.core.records.record import Outgoing

_FIRST_DAY, _DAYS, _ARTICLES_A_DAY, _TURNING_DAY = date(2024, 1, 1), 90, 3, 55
# The share of heated sentences, before and after the turning day.
_HEAT = {
    "Harbor Ledger": (0.1, 0.1),
    "Valley Signal": (0.25, 0.6),
    "Northgate Times": (0.4, 0.4),
    "The Daily Bugle Call": (0.8, 0.8),
}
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
_CALM = (
    "The council discussed the {} on Tuesday, officials said.",
    "A vote on the {} is expected next month, according to a statement.",
    "A spokeswoman declined to comment on the {} on Friday.",
    "The department said the {} would affect about 4,000 residents.",
    "Police said a hearing on the {} ended shortly after 9 p.m.",
    "The county released a report on the {} on Monday morning.",
)
_HEATED = (
    "The corrupt elite want you to believe that the {} is good for America.",
    "Of course the liberal media will never tell you the truth about the {}.",
    "The {} is nothing but a shameful lie from radical politicians who hate this country.",
    "Let us be honest: these hypocrites think you are too stupid to understand the {}.",
    "Why should any of us trust the same political class that gave us the {}?",
    "Americans are sick of the left and its propaganda about the {}.",
)


def sample_stream() -> Iterator[Outgoing]:
    draw = random.Random(0)
    for day in range(_DAYS):
        for outlet, heats in list(_HEAT.items()) * _ARTICLES_A_DAY:
            subject, heat = draw.choice(_SUBJECTS), heats[day >= _TURNING_DAY]
            heated = sum(draw.random() < heat for _ in _CALM)
            sentences = draw.sample(_HEATED, heated) + draw.sample(_CALM, len(_CALM) - heated)
            article = Article(
                id=f"{draw.getrandbits(40):010x}",
                title=draw.choice(_HEATED_TITLES if heated > len(_CALM) / 2 else _CALM_TITLES).format(subject),
                body=" ".join(draw.sample(sentences, len(sentences))).replace("{}", subject),
                outlet=outlet,
                published_at=f"{_FIRST_DAY + timedelta(day)}T{draw.randrange(6, 22):02}:00:00Z",
            )
            yield article.id.encode(), msgspec.json.encode(article), []
