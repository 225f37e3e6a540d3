"""Commands that label a file."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from subtone_workers.cli.options import AsJson, BadRecords, File, Kind, Tasks, settings_of
from subtone_workers.runtime.progress import RunningCount
from subtone_workers.runtime.terminal import print_json, printable
from subtone_workers.runtime.tuning import tune_for_batches

if TYPE_CHECKING:
    from subtone_workers.core.runners.explanation import Explanation


def add_commands(app: typer.Typer) -> None:
    app.command()(label)
    app.command()(explain)


def label(context: typer.Context, file: File, kind: Kind, tasks: Tasks = None) -> None:
    """Label a file's records, and write one labeled event a line.

    A bad record is reported on standard error, the rest are still labeled, and the exit status is 1.
    """
    import msgspec

    from subtone_workers.api import Labeler

    labeler = Labeler(kind, tasks, settings=settings_of(context))
    tune_for_batches()
    encode, write = msgspec.json.Encoder().encode_lines, sys.stdout.buffer.write
    with BadRecords(file) as bad_records, RunningCount("Labeled") as count:
        for positions, outcomes in labeler.label_batches(file, count.add):
            labeled = [each for each in outcomes if not isinstance(each, Exception)]
            write(encode(labeled))
            for position, outcome in zip(positions, outcomes, strict=True) if len(labeled) < len(outcomes) else ():
                if isinstance(outcome, Exception):
                    bad_records.report(position, outcome)


def explain(
    context: typer.Context,
    file: File,
    kind: Kind,
    tasks: Tasks = None,
    only: Annotated[str | None, typer.Option("--id", help="Explain only the record with this id.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show the sentences and words that drove each score."""
    from subtone_schemas.errors import BadRecordError, SubtoneError
    from subtone_workers.core.decoding.decoder import EventDecoder
    from subtone_workers.runtime.files.reading import read_events
    from subtone_workers.runtime.models.serving import ModelLoader

    settings = settings_of(context)
    models = ModelLoader(settings).load_for_kind(settings.kind(kind), tasks)
    found = False
    with BadRecords(file) as bad_records:
        for position, decoded in read_events(file, EventDecoder(settings.kind(kind))):
            try:
                if isinstance(decoded, BadRecordError):
                    raise decoded
                if only in (None, decoded[0].id):
                    found = True
                    for model in models:
                        (print_json if as_json else _show)(model.explain(decoded[0]))
            except BadRecordError as error:
                bad_records.report(position, error)
        if only and not found:
            raise SubtoneError(f"no record has the id {only!r}")


def _show(explanation: "Explanation") -> None:
    from rich.console import Console
    from rich.text import Text

    from subtone_workers.core.runners.explanation import WORD

    console, result, toward = Console(), explanation.result, explanation.toward
    verdict = f"{toward} {result.scores[toward]:.2f}" if result.scores and toward else "no score"
    note = f" ({result.abstained})" if result.abstained else ""
    console.print(Text(printable(f"{explanation.id}  {explanation.task}: {verdict}{note}"), "bold"))
    effects = {word.text: word.effect for word in explanation.words}
    strongest = sorted(explanation.sentences, key=lambda part: -abs(part.effect))[:6]
    for sentence in (each for each in explanation.sentences if each in strongest):
        text = Text(printable(sentence.text))
        for word in WORD.finditer(text.plain):
            if effect := effects.get(word[0].lower()):
                text.stylize(_color(effect), *word.span())
        console.print(Text.assemble((f"  {sentence.effect:+.2f}  ", _color(sentence.effect)), text))
    for heading, sign in (("for", 1), ("against", -1)):
        if words := [f"{text} {effect:+.2f}" for text, effect in effects.items() if sign * effect > 0][:8]:
            console.print(Text.assemble(f"  Words {heading}: ", (", ".join(words), _color(sign))))
    console.print()


def _color(effect: float) -> str:
    return "cyan" if effect > 0 else "dark_orange"
