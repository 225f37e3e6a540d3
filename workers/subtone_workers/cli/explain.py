"""`explain`, and how an explanation looks on a terminal."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated

import typer

from subtone_workers.cli.bad_records import BadRecords
from subtone_workers.cli.options import AsJson, Effort, File, KindOfTasks, Tasks, settings_of
from subtone_workers.runtime.terminal import print_json, printable

if TYPE_CHECKING:
    from rich.text import Text

    from subtone_workers.core.runners.explanation import Explanation, Part

_SENTENCES_SHOWN = 6
_WORDS_SHOWN = 8


def explain(
    context: typer.Context,
    file: File,
    kind: KindOfTasks = None,
    tasks: Tasks = None,
    effort: Effort = None,
    only_id: Annotated[str | None, typer.Option("--id", help="Explain only the record with this id.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show the sentences and words that drove each score."""
    from subtone_workers.runtime.models.serving import choose_kind
    from subtone_workers.tools.explain import explain_file

    settings = settings_of(context).with_effort(effort)
    chosen_kind = choose_kind(settings, kind, tasks)
    with BadRecords(file) as bad_records:
        for explanation in explain_file(settings, file, chosen_kind, tasks, only_id, bad_records.report):
            if as_json:
                print_json(explanation)
            else:
                _print_explanation(explanation)


def _print_explanation(explanation: "Explanation") -> None:
    from rich.console import Console
    from rich.text import Text

    console = Console()
    console.print(Text(printable(_heading(explanation)), "bold"))

    word_effects = {word.text: word.effect for word in explanation.words}
    for sentence in _strongest_sentences(explanation):
        console.print(_highlighted(sentence, word_effects))

    for direction, sign in (("for", 1), ("against", -1)):
        words = [f"{word} {effect:+.2f}" for word, effect in word_effects.items() if sign * effect > 0]
        if words:
            listed = ", ".join(words[:_WORDS_SHOWN])
            console.print(Text.assemble(f"  Words {direction}: ", (listed, _color(sign))))
    console.print()


def _heading(explanation: "Explanation") -> str:
    result = explanation.result
    verdict = "no score"
    if result.scores and explanation.toward:
        verdict = f"{explanation.toward} {result.scores[explanation.toward]:.2f}"
    if result.abstained:
        verdict += f" ({result.abstained})"
    if len(result.chosen_labels) > 1:
        verdict += f", with {', '.join(result.chosen_labels[1:])}"
    if result.tier:
        verdict += f", from the {result.tier}"
    return f"{explanation.id}  {explanation.task}: {verdict}"


def _strongest_sentences(explanation: "Explanation") -> list["Part"]:
    """Return those with the largest effects, in the order of the text."""
    strongest_first = sorted(explanation.sentences, key=lambda sentence: -abs(sentence.effect))
    shown = strongest_first[:_SENTENCES_SHOWN]
    return [sentence for sentence in explanation.sentences if sentence in shown]


def _highlighted(sentence: "Part", word_effects: Mapping[str, float]) -> "Text":
    from rich.text import Text

    from subtone_workers.core.text.word_spans import word_spans

    text = Text(printable(sentence.text))
    for start, end in word_spans(text.plain):
        effect = word_effects.get(text.plain[start:end].lower())
        if effect:
            text.stylize(_color(effect), start, end)
    return Text.assemble((f"  {sentence.effect:+.2f}  ", _color(sentence.effect)), text)


def _color(effect: float) -> str:
    return "cyan" if effect > 0 else "dark_orange"
