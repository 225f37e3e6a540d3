"""The `change` runner: puts each article on an issue, and judges it against that issue's story so far."""

import re
from collections.abc import Callable, Sequence
from typing import Self

import msgspec

from subtone_schemas.errors import SubtoneError
from subtone_schemas.events import Event
from subtone_schemas.labeled import Abstention, Result
from subtone_schemas.settings import Settings
from subtone_workers.core.bundle import Bundle
from subtone_workers.core.runners.base import StatefulRunner
from subtone_workers.core.runners.change.story import Story
from subtone_workers.core.runners.change.traits import TraitReader, Traits
from subtone_workers.core.runners.explanation import Explanation
from subtone_workers.core.runners.scores import unscorable_rows
from subtone_workers.core.text.batch import Block
from subtone_workers.core.text.names import fold_name
from subtone_workers.core.text.tokens import BODY_MARK, spell_out

_LEAD_CHARACTERS = 1000
_LONGEST_ISSUE = 200
_IN_NO_TEXT = b"\0"


class Placed(msgspec.Struct, array_like=True):
    """An article's issue and traits, or else why it cannot be judged."""

    issue: str = ""
    traits: Traits | None = None
    abstained: Abstention | None = None


class Stories(msgspec.Struct):
    by_issue: dict[str, Story] = {}
    """The one that was last heard of is last."""


class ChangeRunner(StatefulRunner[Placed, Stories]):
    """Learns from no labels, so its bundle holds only a manifest and a card. `[change]` chooses its method."""

    finding_type = Placed
    state_type = Stories
    gives_scores = False
    # Tagging takes about a tenth of a second an article, and a worker's batch must end well within a rebalance's time.
    largest_block = 64

    def __init__(self, bundle: Bundle, settings: Settings) -> None:
        super().__init__(bundle)
        self.version = f"{settings.change.method}-{self.manifest.version}"
        self._settings = settings.change
        self._reader = TraitReader(settings.tagger)
        self._queries = {issue: _query_for(phrases) for issue, phrases in settings.change.issues.items()}

    @classmethod
    def load(cls, bundle: Bundle, settings: Settings) -> Self:
        return cls(bundle, settings)

    def read(self, block: Block) -> list[Placed]:
        reasons = unscorable_rows(block.tokenized(self.manifest.reading), self.manifest.abstention)
        findings = []
        rows_to_tag = []
        for row, article in enumerate(block.events):
            issue = self._issue_of(article)
            abstained = reasons.get(row) if issue else "off_topic"
            findings.append(Placed(issue, abstained=abstained))
            if not abstained:
                rows_to_tag.append(row)
        all_traits = self._reader.read([block.events[row] for row in rows_to_tag])
        for row, traits in zip(rows_to_tag, all_traits, strict=True):
            findings[row].traits = traits
        return findings

    def key_of(self, finding: Placed) -> str:
        return finding.issue

    def judge_next(self, state: Stories, event_id: str, finding: Placed) -> Result:
        if not (finding.traits and finding.traits.words):
            return Result(label=None, abstained=finding.abstained or "too_short", model=self.version)
        story = state.by_issue.pop(finding.issue, Story())
        state.by_issue[finding.issue] = story
        if len(state.by_issue) > self._settings.max_issues:
            quietest_issue = next(iter(state.by_issue))
            del state.by_issue[quietest_issue]
        moves_story_on, factors = story.judge(event_id, finding.traits, self._settings.method)
        label = "change" if moves_story_on else "routine"
        return Result(label, model=self.version, issue=finding.issue, factors=factors)

    def regroup(self, states: Sequence[Stories], is_ours: Callable[[str], bool]) -> Stories:
        ours = Stories()
        for state in states:
            for issue, story in state.by_issue.items():
                if is_ours(issue):
                    ours.by_issue[issue] = story
        return ours

    def explain(self, event: Event) -> Explanation:
        raise SubtoneError(f"{self.task} explains itself: `subtone label` gives its `factors`")

    def _issue_of(self, article: Event) -> str:
        """Return the first configured issue that the article is on, or with none configured, its first tag."""
        tags = [fold_name(tag[:_LONGEST_ISSUE]) for tag in getattr(article, "tags", ())]
        if not self._queries:
            return next(filter(None, tags), "")
        lead = _plain_words(article.title, (article.body or "")[:_LEAD_CHARACTERS])
        for issue, query in self._queries.items():
            if fold_name(issue) in tags or query.search(lead):
                return issue
        return ""


def _plain_words(title: str | None, body: str | None) -> bytes:
    """Return the text as the tokenizer spells it, with one space between words."""
    return b" ".join(spell_out([(title, body)]).split())


def _query_for(phrases: Sequence[str]) -> re.Pattern[bytes]:
    patterns = []
    for phrase in phrases:
        _, _, words = _plain_words(None, phrase).partition(BODY_MARK + b" ")
        patterns.append(rb"\b%b\b" % re.escape(words or _IN_NO_TEXT))
    return re.compile(b"|".join(patterns))
