"""The one function from events to labeled events, which every interface calls."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from subtone_schemas.errors import BadRecordError
from subtone_schemas.events import Article, Event
from subtone_schemas.labeled import LABELED_SCHEMA, LabeledEvent, Origin, Result
from subtone_workers.core.decoding.decoder import Decoded
from subtone_workers.core.runners.base import Runner
from subtone_workers.core.text.batch import Block, IsOverdue, blocks, never_overdue
from subtone_workers.core.text.names import outlet_name, shown_title, tidy_name

MAX_ECHOED_CHARACTERS = 2000
"""Titles, outlets, groups and URLs are cut to this in the output."""

NoEvent = TypeVar("NoEvent")
"""What a record became that is no event, such as an error or a tombstone."""
Runners = Sequence[Runner[Any]]
ProgressCallback = Callable[[int], None]
"""Is told how many more events have been read."""


@dataclass
class Findings:
    """What each runner found in the events, leaving out those that made a runner fail."""

    by_runner: list[list[Any]]
    errors: dict[int, BadRecordError]
    """By the event's place among all of them."""
    events_read: int = 0
    """Those with an error count too."""

    def add(self, block: Block, runners: Runners) -> None:
        """Add nothing unless every runner can read the block."""
        new_findings = []
        for runner in runners:
            new = runner.read(block)
            new_findings.append(new)
            if len(new) != len(block.events):
                block = _part_read(block, len(new))
        for findings, new in zip(self.by_runner, new_findings, strict=True):
            findings += new[: len(block.events)]
        self.events_read += len(block.events)


def _part_read(block: Block, count: int) -> Block:
    if not (0 < count < len(block.events) and block.is_overdue()):
        raise ValueError(f"a runner gave {count} findings for {len(block.events)} events")
    return Block(block.events[:count], block.is_overdue)


def label_events(
    runners: Runners,
    records: Sequence[Decoded | NoEvent],
    labeled_at: str,
    origin: Origin = "live",
    progress: ProgressCallback | None = None,
    is_overdue: IsOverdue = never_overdue,
) -> Sequence[LabeledEvent | BadRecordError | NoEvent]:
    """Label the decoded events, which are of one kind, and pass on the other records in their places.

    An event that makes a runner fail becomes a `BadRecordError`, and costs the others nothing. Once
    `is_overdue`, this stops as soon as it can, and returns the outcomes of the first records: at least one.
    """
    # A record is an event exactly if it is a tuple: see `Decoded`.
    decoded: list[Decoded] = [record for record in records if type(record) is tuple]
    events = [event for event, _ in decoded]
    findings = run_runners(runners, events, progress, is_overdue)
    if findings.events_read < len(events):
        places_of_events = [place for place, record in enumerate(records) if type(record) is tuple]
        records = records[: places_of_events[findings.events_read]]
        decoded = decoded[: findings.events_read]
        events = events[: findings.events_read]
    if findings.errors:
        decoded = [pair for row, pair in enumerate(decoded) if row not in findings.errors]
        events = [event for event, _ in decoded]
    labeled = _labeled_events(decoded, _judge(runners, events, findings), labeled_at, origin)
    if len(labeled) == len(records):
        return labeled
    return _in_place(records, labeled, findings.errors)


def score(runners: Runners, events: Sequence[Event]) -> list[dict[str, Result]]:
    """Return each event's results by task. Unlike `label_events`, this raises what a runner raises."""
    findings = Findings([[] for _ in runners], errors={})
    for block in blocks(events):
        findings.add(block, runners)
    return _judge(runners, events, findings)


def run_runners(
    runners: Runners,
    events: Sequence[Event],
    progress: ProgressCallback | None = None,
    is_overdue: IsOverdue = never_overdue,
) -> Findings:
    """Have every runner read each block in turn, so that runners which tokenize alike share that work."""
    findings = Findings([[] for _ in runners], errors={})
    largest_block = min((runner.largest_block for runner in runners), default=None)
    for block in blocks(events, largest_block, is_overdue):
        try:
            findings.add(block, runners)
        except Exception:
            _read_one_by_one(runners, block, findings)
        if progress:
            progress(len(block.events))
        if is_overdue():
            break
    return findings


def _read_one_by_one(runners: Runners, block: Block, findings: Findings) -> None:
    for row, event in enumerate(block.events, findings.events_read):
        try:
            findings.add(Block([event]), runners)
        except Exception as error:
            # The error's message may quote the text.
            findings.errors[row] = BadRecordError("model_error", f"labeling this record raised {type(error).__name__}")
            findings.events_read += 1
        if block.is_overdue():
            return


def _judge(runners: Runners, events: Sequence[Event], findings: Findings) -> list[dict[str, Result]]:
    if not runners:
        return [{} for _ in events]
    # The first task makes the dicts, which is quicker than to fill empty ones.
    first_runner, *other_runners = runners
    first_findings, *other_findings = findings.by_runner
    first_task = first_runner.task
    results_by_event = [{first_task: result} for result in first_runner.judge(events, first_findings)]
    for runner, its_findings in zip(other_runners, other_findings, strict=True):
        task = runner.task
        for results, result in zip(results_by_event, runner.judge(events, its_findings), strict=True):
            results[task] = result
    return results_by_event


def _in_place(records: Sequence[Any], labeled: Sequence[LabeledEvent], errors: dict[int, BadRecordError]) -> list[Any]:
    outcomes = []
    next_labeled = iter(labeled)
    event_row = 0
    for record in records:
        if type(record) is tuple:  # It is an event: see `Decoded`.
            outcomes.append(errors.get(event_row) or next(next_labeled))
            event_row += 1
        else:
            outcomes.append(record)
    return outcomes


def _labeled_events(
    decoded: Sequence[Decoded], results_by_event: Sequence[dict[str, Result]], labeled_at: str, origin: Origin
) -> list[LabeledEvent]:
    labeled_events = []
    limit = MAX_ECHOED_CHARACTERS
    # These two are the same for every event, so the loop need not make them.
    cut = slice(limit)
    kind = decoded[0][0].kind if decoded else ""
    for (event, carried), results in zip(decoded, results_by_event, strict=True):
        title = event.title or None
        # Most titles are plain, and a call for each would cost as much as the rest of this loop.
        # The characters are `html.MARKUP_OPENERS`.
        if title and (
            "&" in title or "<" in title or "[" in title or "{" in title or not (title.isascii() or title.isprintable())
        ):
            title = shown_title(title[: 2 * limit]) or None
        # By position, because keywords are slower and this runs for each event.
        labeled = LabeledEvent(event.id, kind, results, LABELED_SCHEMA, origin, labeled_at, title and title[cut])
        if carried:
            labeled.carried = carried
        if type(event) is Article:
            _echo_article(event, labeled)
        labeled_events.append(labeled)
    # Events that are labeled together have one type, so the loop above need not ask each.
    if decoded and hasattr(decoded[0][0], "by"):
        for (event, _), labeled in zip(decoded, labeled_events, strict=True):
            _echo_time_and_group(event, labeled)
    return labeled_events


def _echo_article(article: Article, labeled: LabeledEvent) -> None:
    limit = MAX_ECHOED_CHARACTERS
    if article.outlet:
        labeled.outlet = outlet_name(article.outlet[:limit])[:limit] or None
    if article.url:
        labeled.url = article.url[:limit]
    labeled.published_at = article.published_at


def _echo_time_and_group(event: Any, labeled: LabeledEvent) -> None:
    limit = MAX_ECHOED_CHARACTERS
    labeled.time = event.time
    if event.by:
        labeled.by = tidy_name(event.by[:limit])[:limit] or None
