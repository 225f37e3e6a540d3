"""The records of the state topic: snapshots in pieces, and how many shares a group's keys are spread over."""

import uuid
import zlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from subtone_schemas.errors import SubtoneError
from subtone_workers.core.records.record import Outgoing, Record

STATE_FORMAT = 2
"""Format 1 has no topic ids, and spreads outlets and issues over partitions in another way."""
_PIECE_BYTES = 2**19
_SHARES = b"shares"


class Rank(NamedTuple):
    """The latest timestamp and offset that a snapshot has read, and how many were written before it."""

    timestamp: int = 0
    offset: int = 0
    number: int = 0


class _Piece(msgspec.Struct):
    format: int
    rank: Rank = Rank()
    pieces: int = 0
    content: bytes = b""


@dataclass(frozen=True)
class Snapshot:
    rank: Rank
    content: bytes


def snapshot_records(group: str, partition: int, snapshot: Snapshot) -> list[Outgoing]:
    content = zlib.compress(snapshot.content, 1)
    starts = range(0, len(content), _PIECE_BYTES)
    name = f"{group}/{partition}/{uuid.uuid4().hex}"
    records: list[Outgoing] = []
    for number, start in enumerate(starts):
        piece = _Piece(STATE_FORMAT, snapshot.rank, len(starts), content[start : start + _PIECE_BYTES])
        records.append((f"{name}/{number:06}".encode(), msgspec.msgpack.encode(piece), []))
    return records


def shares_record(group: str, shares: int) -> Outgoing:
    return b"%b/%b/%d" % (group.encode(), _SHARES, shares), msgspec.msgpack.encode(_Piece(STATE_FORMAT)), []


class StoredState:
    """What the state topic holds for one group."""

    def __init__(self, group: str, records: Iterable[Record]) -> None:
        self.shares: int | None = None
        self._pieces: dict[int, dict[bytes, _Piece]] = defaultdict(dict)
        prefix = f"{group}/".encode()
        for record in records:
            if record.key and record.key.startswith(prefix):
                self._take(record, record.key, record.key.removeprefix(prefix).split(b"/"))

    @property
    def partitions(self) -> list[int]:
        return sorted(self._pieces)

    def keys(self, partition: int, of_format: int) -> list[bytes]:
        return [key for key, piece in self._pieces[partition].items() if piece.format == of_format]

    def best(self, partition: int, of_format: int) -> Snapshot | None:
        """Return the whole snapshot that has read furthest."""
        by_name = defaultdict(list)
        for key in sorted(self.keys(partition, of_format)):
            by_name[key.rpartition(b"/")[0]].append(self._pieces[partition][key])
        whole = [pieces for pieces in by_name.values() if len(pieces) == pieces[0].pieces]
        if not whole:
            return None
        best = max(whole, key=lambda pieces: pieces[0].rank)
        return Snapshot(best[0].rank, zlib.decompress(b"".join(piece.content for piece in best)))

    def _take(self, record: Record, key: bytes, steps: list[bytes]) -> None:
        if len(steps) == 2 and steps[0] == _SHARES and steps[1].isdigit():
            self.shares = self.shares or int(steps[1])
        elif len(steps) == 3 and steps[0].isdigit():
            pieces = self._pieces[int(steps[0])]
            pieces.pop(key, None)
            if record.value:
                pieces[key] = msgspec.msgpack.decode(record.value, type=_Piece)
                if pieces[key].format > STATE_FORMAT:
                    reads = f"this Subtone reads up to {STATE_FORMAT}"
                    raise SubtoneError(f"{record.topic} has format {pieces[key].format}, and {reads}")
