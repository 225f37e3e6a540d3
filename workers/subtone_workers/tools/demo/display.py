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


class Display:
    def __init__(self) -> None:
        self._console = Console(highlight=False, markup=False, emoji=False, soft_wrap=True)
        self._outcomes: dict[str, Counter[str]] = defaultdict(Counter)
        self._skipped = 0
        self.events: list[LabeledEvent] = []

    def begin(self, broker: str, path: Path | None, *, embedded: bool) -> None:
        source = f"the records of {path}" if path else "sample events, written for this demo with invented outlets,"
        self.note(
            f"Streaming {source} through a worker and {'an embedded broker' if embedded else 'Kafka'} at {broker}.\n"
        )

    def note(self, text: str) -> None:
        self._console.print(text, style="dim")

    def skip(self, position: str, error: Exception) -> None:
        self._skipped += 1
        if self._skipped <= _EVENTS_SHOWN:
            self.note(f"Skipped {position}: {error}")

    def count(self, event: LabeledEvent) -> None:
        self.events.append(event)
        for task, result in event.labels.items():
            self._outcomes[task][result.label or f"abstained ({result.abstained})"] += 1

    def show(self, event: LabeledEvent) -> None:
        self.count(event)
        verdicts = Text("   ")
        for task, result in event.labels.items():
            if result.label and result.scores:
                verdicts.append(f" {task}: ").append(f"{result.label} {result.scores[result.label]:.2f} ", "cyan")
            else:
                verdicts.append(f" {task}: {result.abstained} ", "dim")
        if len(self.events) <= _EVENTS_SHOWN:
            outlet = f" ({printable(event.outlet)})" if event.outlet else ""
            self._console.print(
                Text.assemble((printable(event.title or event.id)[:100], "bold"), outlet), verdicts, sep="\n"
            )
        elif len(self.events) == _EVENTS_SHOWN + 1:
            self.note("Labeling the rest...")

    def summarize(self) -> None:
        self._console.print(
            f"\nLabeled {len(self.events):,} events."
            + (f" Skipped {self._skipped:,} bad records." if self._skipped else "")
        )
        rows = [
            (task, ", ".join(f"{count:,} {name}" for name, count in counts.most_common()))
            for task, counts in self._outcomes.items()
        ]
        print_table(["Task", "Labels"], rows)

    def show_report(self, alerts: Sequence[DriftAlert], page: Path) -> None:
        self._console.print()
        for alert in alerts:
            moved = f"{alert.label} went from {alert.before:.2f} to {alert.after:.2f}, from about {alert.onset[:10]}"
            self._console.print(Text.assemble(("Drift: ", "dark_orange"), printable(f"{alert.outlet}: {moved}")))
        self._console.print(f"Wrote the outlet report to {page.absolute()}")
