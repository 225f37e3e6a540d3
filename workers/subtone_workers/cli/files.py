"""Commands that label a file."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from subtone_workers.cli.options import AsJson, BadRecords, File, Kind, Tasks, print_json, printable, settings_with
from subtone_workers.runtime.progress import progress_of
from subtone_workers.runtime.tuning import tune_for_batches

if TYPE_CHECKING:
    from subtone_workers.core.runners.explain import Explanation


def add_commands(app: typer.Typer) -> None:
    app.command()(label)
    app.command()(explain)


def label(file: File, kind: Kind, tasks: Tasks = None) -> None:
    """Label a file's records, and write one labeled event a line.

    A bad record is reported on standard error, the rest are still labeled, and the exit status is 1.
    """
    import msgspec

    from subtone_workers.api import Labeler

    labeler = Labeler(kind, tasks)
    tune_for_batches()
    encode, write = msgspec.json.Encoder().encode_lines, sys.stdout.buffer.write
    with BadRecords(file) as bad_records:
        for positions, outcomes in progress_of(labeler.label_batches(file), "Labeled", lambda batch: len(batch[0])):
            labeled = [each for each in outcomes if not isinstance(each, Exception)]
            write(encode(labeled))
            for position, outcome in zip(positions, outcomes, strict=True) if len(labeled) < len(outcomes) else ():
                if isinstance(outcome, Exception):
                    bad_records.report(position, outcome)


def explain(
    file: File,
    kind: Kind,
    tasks: Tasks = None,
    only: Annotated[str | None, typer.Option("--id", help="Explain only the record with this id.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show the sentences and words that drove each score."""
    from subtone_schemas.errors import BadRecordError, SubtoneError
    from subtone_workers.api import Labeler
    from subtone_workers.core.decoding.decoder import EventDecoder
    from subtone_workers.core.runners.explain import explain as explain_event
    from subtone_workers.runtime.files.reading import read_events

    settings = settings_with()
    models = Labeler(kind, tasks, settings=settings).models
    if not models:
        raise SubtoneError("change explains itself: `subtone label` gives its `factors`")
    found = False
    with BadRecords(file) as bad_records:
        for position, decoded in read_events(file, EventDecoder(kind, settings.input.get(kind))):
            try:
                if isinstance(decoded, BadRecordError):
                    raise decoded
                if only in (None, decoded[0].id):
                    found = True
                    for model in models:
                        (print_json if as_json else _show)(explain_event(model, decoded[0]))
            except BadRecordError as error:
                bad_records.report(position, error)
        if only and not found:
            raise SubtoneError(f"no record has the id {only!r}")


def _show(explanation: "Explanation") -> None:
    from rich.console import Console
    from rich.text import Text

    from subtone_workers.core.runners.explain import WORD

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
