"""Answers a query for experts, from files of articles or from the archive."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from subtone_schemas.errors import BadRecordError, SubtoneError
from subtone_schemas.events import Article
from subtone_schemas.kinds import Kind
from subtone_schemas.settings import Settings
from subtone_workers.core.decoding.decoder import EventDecoder
from subtone_workers.runtime.files.reading import read_events
from subtone_workers.runtime.storage import Folder
from subtone_workers.tools.experts.credits import Network
from subtone_workers.tools.experts.library import Library, open_library
from subtone_workers.tools.experts.ranking import Expert, rank

_NETWORKS: tuple[Network, ...] = ("news", "policy")
_TOPIC_WORDS = 10

ReportBad = Callable[[str, Exception], None]


@dataclass(frozen=True)
class Answer:
    topic_words: list[str]
    """The words that best describe the topic, as the model understood it."""
    unknown_words: list[str]
    """The query's words that played no part."""
    experts: dict[str, list[Expert]]
    """By network, best first."""


@dataclass(frozen=True)
class ExpertSearch:
    library: Library
    erased_ids: Collection[str] = ()
    """A cached fit may be older than an erasure."""

    @classmethod
    def in_files(cls, paths: Sequence[Path], settings: Settings, report_bad: ReportBad, *, refit: bool) -> Self:
        kind = settings.kind(Article.kind)
        source = [[_file_stamp(path) for path in paths], [kind.paths, kind.text_paths]]
        cache = Folder(str(settings.home / "cache"))
        read = partial(_read_articles, paths, kind, report_bad)
        return cls(open_library(cache, source, read, settings, refit=refit))

    @classmethod
    def in_archive(cls, settings: Settings, *, refit: bool) -> Self:
        # A query on files need not wait for the archive's libraries to load.
        from subtone_workers.runtime.archive.store import Archive

        archive = Archive(settings.archive_location)

        def read() -> Iterator[Article]:
            for event in archive.events(Article.kind):
                if isinstance(event, Article):
                    yield event

        library = open_library(archive.folder, None, read, settings, refit=refit)
        return cls(library, archive.erased_ids(Article.kind))

    def ask(self, query: str, top: int) -> Answer:
        topics = self.library.topics
        topic_weights = topics.query_topics(query)
        if topic_weights is None:
            raise SubtoneError("no word of the query marks a topic: each is too rare, too common or a number")
        relevance = topics.relevance(topic_weights)
        experts: dict[str, list[Expert]] = {}
        for network in _NETWORKS:
            experts[network] = rank(self.library.credits, relevance, network, top, self.erased_ids)
        return Answer(topics.top_words(topic_weights, _TOPIC_WORDS), topics.unknown_words(query), experts)


def _file_stamp(path: Path) -> list[object]:
    """Return values that change when the file does."""
    status = path.stat()
    return [str(path.resolve()), status.st_size, status.st_mtime_ns]


def _read_articles(paths: Sequence[Path], kind: Kind, report_bad: ReportBad) -> Iterator[Article]:
    for path in paths:
        for position, decoded in read_events(path, EventDecoder(kind)):
            if isinstance(decoded, BadRecordError):
                report_bad(f"{path}, {position}", decoded)
                continue
            event, _ = decoded
            if isinstance(event, Article):
                yield event
