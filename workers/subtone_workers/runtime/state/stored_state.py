"""The records of the state topic: snapshots in pieces, and how many shards a group's keys are spread over.

A piece's key is `GROUP/PARTITION/SNAPSHOT/NUMBER`, and the count of shards is in the key `GROUP/shares/COUNT`.
"""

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
FIRST_STATE_FORMAT = 1
"""It has no topic ids, and spreads outlets and issues over partitions in another way."""
_PIECE_BYTES = 2**19
_SHARD_COUNT_KEY = b"shares"


class Rank(NamedTuple):
    """The latest timestamp and offset that a snapshot has read, and how many were written before it."""

    timestamp: int = 0
    offset: int = 0
    number: int = 0


class _Piece(msgspec.Struct):
    """Part of a compressed snapshot, small enough for one record."""

    format: int
    rank: Rank = Rank()
    pieces: int = 0
    """How many the whole snapshot has."""
    content: bytes = b""


@dataclass(frozen=True)
class Snapshot:
    rank: Rank
    content: bytes


def snapshot_records(group: str, partition: int, snapshot: Snapshot) -> list[Outgoing]:
    compressed = zlib.compress(snapshot.content, level=zlib.Z_BEST_SPEED)
    starts = range(0, len(compressed), _PIECE_BYTES)
    snapshot_name = f"{group}/{partition}/{uuid.uuid4().hex}"
    records: list[Outgoing] = []
    for number, start in enumerate(starts):
        key = f"{snapshot_name}/{number:06}".encode()
        piece = _Piece(STATE_FORMAT, snapshot.rank, len(starts), compressed[start : start + _PIECE_BYTES])
        records.append((key, msgspec.msgpack.encode(piece), []))
    return records


def shard_count_record(group: str, shard_count: int) -> Outgoing:
    key = b"%b/%b/%d" % (group.encode(), _SHARD_COUNT_KEY, shard_count)
    return key, msgspec.msgpack.encode(_Piece(STATE_FORMAT)), []


class StoredState:
    """What the state topic holds for one group."""

    def __init__(self, group: str, records: Iterable[Record]) -> None:
        self.shard_count: int | None = None
        self._pieces: dict[int, dict[bytes, _Piece]] = defaultdict(dict)
        prefix = f"{group}/".encode()
        for record in records:
            if not record.key or not record.key.startswith(prefix):
                continue
            match record.key.removeprefix(prefix).split(b"/"):
                case [name, count] if name == _SHARD_COUNT_KEY and count.isdigit():
                    self.shard_count = self.shard_count or int(count)
                case [partition, _, _] if partition.isdigit():
                    self._update_piece(int(partition), record.key, record)

    def keys(self, partition: int, state_format: int) -> list[bytes]:
        return [key for key, piece in self._pieces[partition].items() if piece.format == state_format]

    def best(self, partition: int, state_format: int) -> Snapshot | None:
        """Return the whole snapshot that has read furthest."""
        pieces_by_snapshot = defaultdict(list)
        for key in sorted(self.keys(partition, state_format)):
            snapshot_name, _, _ = key.rpartition(b"/")
            pieces_by_snapshot[snapshot_name].append(self._pieces[partition][key])
        whole = [pieces for pieces in pieces_by_snapshot.values() if len(pieces) == pieces[0].pieces]
        if not whole:
            return None
        best = max(whole, key=lambda pieces: pieces[0].rank)
        compressed = b"".join(piece.content for piece in best)
        return Snapshot(best[0].rank, zlib.decompress(compressed))

    def all_best(self, state_format: int) -> list[Snapshot]:
        """Return the best snapshot of each partition that has one."""
        snapshots = [self.best(partition, state_format) for partition in sorted(self._pieces)]
        return list(filter(None, snapshots))

    def _update_piece(self, partition: int, key: bytes, record: Record) -> None:
        pieces = self._pieces[partition]
        pieces.pop(key, None)
        if not record.value:
            return
        piece = msgspec.msgpack.decode(record.value, type=_Piece)
        if piece.format > STATE_FORMAT:
            raise SubtoneError(f"{record.topic} has format {piece.format}, and this Subtone reads up to {STATE_FORMAT}")
        pieces[key] = piece
