"""The command that ranks authors."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from subtone_workers.cli.options import AsJson, BadRecords, settings_of
from subtone_workers.runtime.terminal import print_json, print_table, printable

if TYPE_CHECKING:
    from subtone_schemas.events import Article
    from subtone_schemas.settings import Settings
    from subtone_workers.tools.experts.library import Library


def add_commands(app: typer.Typer) -> None:
    app.command()(experts)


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
    from subtone_schemas.errors import SubtoneError
    from subtone_workers.tools.experts.ranking import rank

    with BadRecords() as bad:
        library, erased = _open(files or [], settings_of(context), bad, refit)
        if (chances := library.topics.of_query(query)) is None:
            raise SubtoneError("no word of the query marks a topic: each is too rare, too common or a number")
        if unknown := library.topics.unknown(query):
            typer.echo(f"Left out as too rare or too common: {printable(' '.join(unknown))}", err=True)
        relevance, words = library.topics.relevance(chances), library.topics.top_words(chances, 10)
        ranks = {network: rank(library.credits, relevance, network, top, erased) for network in ("news", "policy")}
        if as_json:
            print_json({"query": query, "topic": words, **ranks})
            return
        print(f"Topic: {printable(', '.join(words))}")
        for network, found in ranks.items():
            print(f"\n{network.title()} outlets" + ("" if found else ": no author is on this topic"))
            rows = [
                (*((place, each.author, f"{each.score:.1f}", each.written) if not number else ("",) * 4), title)
                for place, each in enumerate(found, 1)
                for number, title in enumerate(f"{(a.title or a.id)[:80]} ({a.outlet})" for a in each.articles)
            ]
            if rows:
                print_table(["", "Author", "Score", "Articles", "Most on the topic"], rows)


def _open(files: list[Path], settings: "Settings", bad: BadRecords, refit: bool) -> tuple["Library", set[str]]:
    """Return the fit, and the ids that were erased since."""
    from subtone_schemas.events import Article
    from subtone_workers.core.decoding.decoder import EventDecoder
    from subtone_workers.runtime.files.reading import read_events
    from subtone_workers.runtime.storage import Folder
    from subtone_workers.tools.experts.library import open_library

    kind = settings.kind(Article.kind)

    def in_files() -> Iterator["Article"]:
        for path in files:
            for position, decoded in read_events(path, EventDecoder(kind)):
                if isinstance(decoded, Exception):
                    bad.report(f"{path}, {position}", decoded)
                elif isinstance(decoded[0], Article):
                    yield decoded[0]

    if files:
        stamps = [(str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in files]
        source = [stamps, [kind.paths, kind.text_paths]]
        return open_library(Folder(str(settings.home / "cache")), source, in_files, settings, refit=refit), set()
    from subtone_workers.runtime.archive.store import Archive

    archive = Archive(settings.archive_location)
    articles = (each for each in archive.events("article") if isinstance(each, Article))
    return open_library(archive.folder, None, lambda: articles, settings, refit=refit), archive.erased_ids("article")
