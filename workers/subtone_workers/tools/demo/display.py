"""What the demo prints."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.text import Text

from subtone_schemas.alerts import DriftAlert
from subtone_schemas.labeled import LabeledEvent
from subtone_workers.runtime.terminal import print_table, printable

_EVENTS_SHOWN = 40
_TITLE_CHARACTERS = 100
_OUTCOMES_SHOWN = 10


class Display:
    def __init__(self) -> None:
        self._console = Console(highlight=False, markup=False, emoji=False, soft_wrap=True)
        self._outcomes_by_task: dict[str, Counter[str]] = defaultdict(Counter)
        self._skipped = 0
        self.events: list[LabeledEvent] = []

    def begin(self, address: str, own_file: Path | None, *, embedded: bool) -> None:
        source = "sample events, written for this demo with invented outlets,"
        if own_file:
            source = f"the records of {own_file}"
        broker = "an embedded broker" if embedded else "Kafka"
        self.note(f"Streaming {source} through a worker and {broker} at {address}.\n")

    def note(self, text: str) -> None:
        self._console.print(text, style="dim")

    def skip(self, position: str, error: Exception) -> None:
        self._skipped += 1
        if self._skipped <= _EVENTS_SHOWN:
            self.note(f"Skipped {position}: {error}")

    def count(self, event: LabeledEvent) -> None:
        """Keep an event for the summary and the report."""
        self.events.append(event)
        for task, result in event.labels.items():
            outcomes = result.chosen_labels or [f"abstained ({result.abstained})"]
            self._outcomes_by_task[task].update(outcomes)

    def show(self, event: LabeledEvent) -> None:
        """Count an event, and print it if it is among the first."""
        self.count(event)
        if len(self.events) <= _EVENTS_SHOWN:
            self._console.print(_headline(event), _verdicts(event), sep="\n")
        elif len(self.events) == _EVENTS_SHOWN + 1:
            self.note("Labeling the rest...")

    def summarize(self) -> None:
        summary = f"\nLabeled {len(self.events):,} events."
        if self._skipped:
            summary += f" Skipped {self._skipped:,} bad records."
        self._console.print(summary)

        rows = []
        for task, outcomes in self._outcomes_by_task.items():
            counts = [f"{count:,} {outcome}" for outcome, count in outcomes.most_common(_OUTCOMES_SHOWN)]
            if len(outcomes) > _OUTCOMES_SHOWN:
                counts.append(f"and {len(outcomes) - _OUTCOMES_SHOWN:,} rarer ones")
            rows.append((task, ", ".join(counts)))
        print_table(["Task", "Labels"], rows)

    def show_report(self, alerts: Sequence[DriftAlert], report_path: Path) -> None:
        self._console.print()
        for alert in alerts:
            onset_day = alert.onset[: len("YYYY-MM-DD")]
            change = f"{alert.label} went from {alert.before:.2f} to {alert.after:.2f}, from about {onset_day}"
            self._console.print(Text.assemble(("Drift: ", "dark_orange"), printable(f"{alert.outlet}: {change}")))
        self._console.print(f"Wrote the outlet report to {report_path.absolute()}")


def _headline(event: LabeledEvent) -> Text:
    title = printable(event.title or event.id)[:_TITLE_CHARACTERS]
    headline = Text.assemble((title, "bold"))
    if event.outlet:
        headline.append(f" ({printable(event.outlet)})")
    return headline


def _verdicts(event: LabeledEvent) -> Text:
    verdicts = Text("   ")
    for task, result in event.labels.items():
        if result.label and result.scores:
            verdicts.append(f" {task}: ")
            scored_labels = [f"{label} {result.scores[label]:.2f}" for label in result.chosen_labels]
            verdicts.append(printable(", ".join(scored_labels)) + " ", "cyan")
        else:
            verdicts.append(f" {task}: {result.abstained} ", "dim")
    return verdicts
