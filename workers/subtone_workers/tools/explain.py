"""Explains the scores of a file's records."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from subtone_schemas.errors import BadRecordError, SubtoneError
from subtone_schemas.kinds import Kind
from subtone_schemas.settings import Settings
from subtone_workers.core.decoding.decoder import EventDecoder
from subtone_workers.core.runners.explanation import Explanation
from subtone_workers.runtime.files.reading import read_events
from subtone_workers.runtime.models.serving import ModelLoader


def explain_file(
    settings: Settings,
    path: Path,
    kind: Kind,
    tasks: Sequence[str] | None,
    only_id: str | None,
    report_bad: Callable[[str, Exception], None],
) -> Iterator[Explanation]:
    """Yield an explanation for each record and task, or only for the record with `only_id`."""
    runners = ModelLoader(settings).load_for_kind(kind, tasks)
    has_found_record = False
    for position, decoded in read_events(path, EventDecoder(kind)):
        if isinstance(decoded, BadRecordError):
            report_bad(position, decoded)
            continue
        event, _ = decoded
        if only_id is not None and event.id != only_id:
            continue
        has_found_record = True
        try:
            for runner in runners:
                yield runner.explain(event)
        except BadRecordError as error:
            report_bad(position, error)
    if only_id and not has_found_record:
        raise SubtoneError(f"no record has the id {only_id!r}")
