"""The `change` task: which issue an article is on, and its result given the stories so far."""

import re
from collections.abc import Iterator, Sequence

import msgspec

from subtone_schemas.events import Event
from subtone_schemas.labeled import Abstention, Result
from subtone_schemas.manifest import Reading
from subtone_schemas.settings import Settings
from subtone_workers.core.runners.change.story import Story
from subtone_workers.core.runners.change.traits import Reader, Traits
from subtone_workers.core.text.batch import Batch, blocks
from subtone_workers.core.text.names import fold_name
from subtone_workers.core.text.tokens import spell_out

_MIN_WORDS = 5
_LEAD_CHARACTERS = 1000
_LONGEST_ISSUE = 200


class Placed(msgspec.Struct, array_like=True):
    """An article's issue and traits, or else why it cannot be judged."""

    issue: str = ""
    traits: Traits | None = None
    abstained: Abstention | None = None


class Stories(msgspec.Struct):
    by_issue: dict[str, Story] = {}
    """The one that was last heard of is last."""


def _plain(title: str | None, body: str | None) -> bytes:
    return b" ".join(spell_out([(title, body)]).split())


class Change:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._reader = settings.change, Reader(settings.tagger)
        self._model = f"{settings.change.method}-1"
        self._queries = {
            issue: re.compile(b"|".join(rb"\b%b\b" % re.escape(_plain(None, each)[4:] or b"\0") for each in phrases))
            for issue, phrases in settings.change.issues.items()
        }

    def place(self, articles: Sequence[Event]) -> Iterator[Placed]:
        """Do the costly part, which needs no state."""
        for block in blocks(articles):
            words, foreign = Batch(block, Reading()).words_and_foreignness
            placed = [
                Placed(issue, None, "not_english" if odd else "too_short" if count < _MIN_WORDS else None)
                if issue
                else Placed(abstained="off_topic")
                for issue, count, odd in zip(map(self._issue, block), words, foreign, strict=True)
            ]
            traits = self._reader.read([each for each, at in zip(block, placed, strict=True) if not at.abstained])
            yield from (each if each.abstained else Placed(each.issue, next(traits)) for each in placed)

    def _issue(self, article: Event) -> str:
        tags = [fold_name(tag[:_LONGEST_ISSUE]) for tag in getattr(article, "tags", ())]
        if not self._queries:
            return next(filter(None, tags), "")
        lead = _plain(article.title, (article.body or "")[:_LEAD_CHARACTERS])
        return next(
            (name for name, query in self._queries.items() if fold_name(name) in tags or query.search(lead)), ""
        )

    def judge(self, stories: Stories, article_id: str, placed: Placed) -> Result:
        if not (placed.traits and placed.traits.words):
            return Result(None, None, placed.abstained or "too_short", self._model)
        story = stories.by_issue[placed.issue] = stories.by_issue.pop(placed.issue, Story())
        if len(stories.by_issue) > self._settings.max_issues:
            del stories.by_issue[next(iter(stories.by_issue))]
        moves_on, factors = story.judge(article_id, placed.traits, self._settings.method)
        return Result("change" if moves_on else "routine", None, None, self._model, issue=placed.issue, factors=factors)

    def judge_all(self, articles: Sequence[Event], placed: Sequence[Placed]) -> list[Result]:
        """Judge in order of publication, with undated articles last, and return the results in the order given."""
        stories, dates = Stories(), [getattr(each, "published_at", None) or "undated" for each in articles]
        order = sorted(range(len(articles)), key=dates.__getitem__)
        results = {row: self.judge(stories, articles[row].id, placed[row]) for row in order}
        return [results[row] for row in range(len(articles))]
