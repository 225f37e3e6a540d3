"""`experts` ranks authors on a topic."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from subtone_workers.cli.bad_records import BadRecords
from subtone_workers.cli.options import AsJson, settings_of
from subtone_workers.runtime.terminal import print_json, print_table, printable

if TYPE_CHECKING:
    from subtone_workers.tools.experts.ranking import Expert

_TITLE_CHARACTERS = 80


def experts(
    context: typer.Context,
    query: Annotated[str, typer.Argument(help='A topic, such as "climate change".')],
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FILE", exists=True, dir_okay=False, help="Articles. Default: the archive."),
    ] = None,
    top: Annotated[int, typer.Option(min=1, help="How many authors of each sort of outlet.")] = 10,
    refit: Annotated[bool, typer.Option("--refit", help="Fit anew, though the last fit is under a day old.")] = False,
    as_json: AsJson = False,
) -> None:
    """Rank authors on a topic, in news and in policy outlets.

    The first query fits a topic model, which takes minutes. Later ones use that fit.
    """
    from subtone_workers.tools.experts.search import ExpertSearch

    settings = settings_of(context)
    with BadRecords() as bad_records:
        if files:
            search = ExpertSearch.in_files(files, settings, bad_records.report, refit=refit)
        else:
            search = ExpertSearch.in_archive(settings, refit=refit)
        answer = search.ask(query, top)

        if answer.unknown_words:
            left_out = printable(" ".join(answer.unknown_words))
            typer.echo(f"Left out as too rare or too common: {left_out}", err=True)
        if as_json:
            print_json({"query": query, "topic": answer.topic_words, **answer.experts})
            return
        print(f"Topic: {printable(', '.join(answer.topic_words))}")
        for network, ranking in answer.experts.items():
            _print_ranking(network, ranking)


def _print_ranking(network: str, ranking: Sequence["Expert"]) -> None:
    heading = f"\n{network.title()} outlets"
    if not ranking:
        print(f"{heading}: no author is on this topic")
        return
    print(heading)
    rows = []
    for place, expert in enumerate(ranking, 1):
        author_cells = [place, expert.author, f"{expert.score:.1f}", expert.written]
        for article in expert.articles:
            title = (article.title or article.id)[:_TITLE_CHARACTERS]
            rows.append([*author_cells, f"{title} ({article.outlet})"])
            # An author is named only beside their first article.
            author_cells = [""] * len(author_cells)
    if rows:
        print_table(["", "Author", "Score", "Articles", "Most on the topic"], rows)
