"""What the demo prints."""

from collections import Counter, defaultdict
from pathlib import Path

from rich.console import Console
from rich.text import Text

from subtone_schemas.labeled import LabeledEvent
from subtone_workers.cli.options import print_table, printable

_EVENTS_SHOWN = 40


class Display:
    def __init__(self) -> None:
        self._console = Console(highlight=False, markup=False, emoji=False, soft_wrap=True)
        self._outcomes: dict[str, Counter[str]] = defaultdict(Counter)
        self._labeled = self._skipped = 0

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

    def show(self, event: LabeledEvent) -> None:
        self._labeled += 1
        verdicts = Text("   ")
        for task, result in event.labels.items():
            self._outcomes[task][result.label or f"abstained ({result.abstained})"] += 1
            if result.label and result.scores:
                verdicts.append(f" {task}: ").append(f"{result.label} {result.scores[result.label]:.2f} ", "cyan")
            else:
                verdicts.append(f" {task}: {result.abstained} ", "dim")
        if self._labeled <= _EVENTS_SHOWN:
            outlet = f" ({printable(event.outlet)})" if event.outlet else ""
            self._console.print(
                Text.assemble((printable(event.title or event.id)[:100], "bold"), outlet), verdicts, sep="\n"
            )
        elif self._labeled == _EVENTS_SHOWN + 1:
            self.note("Labeling the rest...")

    def summarize(self) -> None:
        self._console.print(
            f"\nLabeled {self._labeled:,} events."
            + (f" Skipped {self._skipped:,} bad records." if self._skipped else "")
        )
        rows = [
            (task, ", ".join(f"{count:,} {name}" for name, count in counts.most_common()))
            for task, counts in self._outcomes.items()
        ]
        print_table(["Task", "Labels"], rows)
        self.note("\nNext: subtone label FILE --kind article, or subtone worker --broker HOST:PORT")
