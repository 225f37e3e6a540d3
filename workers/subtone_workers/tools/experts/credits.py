"""Who wrote an article, and whether for a news or a policy outlet."""

import re
from typing import Literal

import msgspec

from subtone_schemas.command_settings import ExpertsSettings
from subtone_schemas.events import Article
from subtone_workers.core.text.names import outlet_name, shown_title
from subtone_workers.tools.experts.bylines import people_in

Network = Literal["news", "policy"]

_LONGEST_TITLE = 300
_POLICY_NAME = re.compile(
    r"\b(institute|institution|foundation|think tank|research cent(er|re)|(cent(er|re)|council) (for|on))\b"
)


class Credit(msgspec.Struct, array_like=True, gc=False):
    """An article, and who wrote it."""

    id: str
    title: str | None
    outlet: str | None
    url: str | None
    authors: list[str]
    network: Network


def credit_of(article: Article, settings: ExpertsSettings) -> Credit:
    outlet = outlet_name(article.outlet or "")
    folded_outlet = outlet.casefold()
    is_policy = _is_policy_outlet(folded_outlet, settings)
    title = article.title
    if title:
        title = shown_title(title)[:_LONGEST_TITLE]
    return Credit(
        id=article.id,
        title=title,
        outlet=outlet or None,
        url=article.url,
        # An institute's paper may well have six authors.
        authors=people_in(article.authors, folded_outlet, trusted=is_policy),
        network="policy" if is_policy else "news",
    )


def _is_policy_outlet(folded_outlet: str, settings: ExpertsSettings) -> bool:
    for name in settings.policy_outlets:
        if outlet_name(name).casefold() == folded_outlet:
            return True
    return _POLICY_NAME.search(folded_outlet) is not None
