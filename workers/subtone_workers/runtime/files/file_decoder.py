"""Decodes the records of one file, and keeps count of all that would otherwise pass in silence."""

from collections.abc import Iterator
from typing import Any

from subtone_schemas.errors import Deletion
from subtone_workers.core.decoding.decoder import EventDecoder
from subtone_workers.core.decoding.parsing import parse_json
from subtone_workers.runtime.files.ids import HASH_SEPARATOR, DuplicateIds, repair_rounded_ids
from subtone_workers.runtime.files.records import FileBatch


class FileDecoder:
    """Decodes a file batch by batch. At its end, `warnings` says what was skipped, dropped or guessed."""

    def __init__(self, decoder: EventDecoder) -> None:
        self._decoder = decoder.copy_without_counts()
        self._duplicate_ids = DuplicateIds()
        self._rounded_ids = 0
        self._deletions = 0
        self._has_events = False
        self._first_drops: dict[str, str] = {}
        """By field, the position of the first record whose value was dropped."""

    def decode(self, positions: list[str], records: list[Any]) -> FileBatch:
        batch = FileBatch(positions, records, self._decoder.decode_batch(records))
        self._locate_first_drops(batch)

        events = [outcome[0] for outcome in batch.decoded if type(outcome) is tuple]
        if events:
            self._has_events = True
        if len(events) < len(records):
            batch = self._without_deletions(batch)

        repaired_ids = repair_rounded_ids(events)
        if repaired_ids:
            self._rounded_ids += repaired_ids
            self._write_repaired_ids(batch)
        self._duplicate_ids.add(events)
        return batch

    def warnings(self, file_name: str) -> Iterator[str]:
        yield from self._field_warnings(file_name)
        if self._deletions:
            yield f"{file_name}: skipped {_records(self._deletions)} that deleted a row"
        if self._rounded_ids:
            yield (
                f"{file_name}: {_records(self._rounded_ids)} had an id that was rounded, as a spreadsheet does to long "
                "numbers. A hash of the content was added to keep them apart; export ids as text to keep them whole"
            )
        replaced = self._duplicate_ids.count_replaced()
        if replaced:
            yield (
                f"{file_name}: {_records(replaced)} had the same id as a different, later one. That counts as an edit, "
                "so a report, the archive and an index keep only the last; "
                "give each record an id of its own to keep all"
            )

    def _field_warnings(self, file_name: str) -> Iterator[str]:
        fields = self._decoder.fields
        for field, position in self._first_drops.items():
            why = fields.why_dropped[field]
            yield f"{file_name}, {position} {why}. It was left out of {_records(fields.dropped[field])}"
        for field, alias in fields.aliases_read.items():
            yield f"{file_name}: {alias} was read as `{field}`"
        if self._has_events:
            for path in fields.paths_never_found():
                yield f"{file_name} has no `{path}` in any record{self._advice_without(path)}"

    def _advice_without(self, path: str) -> str:
        kind = self._decoder.kind
        if not kind.second_names or path != kind.paths["body"]:
            return ""
        return f", so only titles are read. If another column holds the text, name it as `body` under {kind.section}"

    def _locate_first_drops(self, batch: FileBatch) -> None:
        """Go through a batch again the first time that a field is dropped, since decoding counts by the batch."""
        new_fields = self._decoder.dropped.keys() - self._first_drops.keys()
        if not new_fields:
            return
        second_decoder = self._decoder.copy_without_counts()
        for position, record in zip(batch.positions, batch.records, strict=True):
            second_decoder.decode_or_error(record)
            for field in second_decoder.dropped:
                self._first_drops.setdefault(field, position)
            if new_fields <= self._first_drops.keys():
                return

    def _without_deletions(self, batch: FileBatch) -> FileBatch:
        kept = FileBatch()
        for position, record, outcome in zip(batch.positions, batch.records, batch.decoded, strict=True):
            if isinstance(outcome, Deletion):
                self._deletions += 1
                continue
            kept.positions.append(position)
            kept.records.append(record)
            kept.decoded.append(outcome)
        return kept

    def _write_repaired_ids(self, batch: FileBatch) -> None:
        """Put the ids that were made in place of rounded ones into the records, for those who pass them on."""
        for index, outcome in enumerate(batch.decoded):
            if not isinstance(outcome, tuple):
                continue
            event, _ = outcome
            if HASH_SEPARATOR not in event.id:
                continue
            record = batch.records[index]
            if isinstance(record, bytes):
                record = parse_json(record)
            batch.records[index] = {**record, self._decoder.paths.id: event.id}


def _records(count: int) -> str:
    if count == 1:
        return "1 record"
    return f"{count:,} records"
