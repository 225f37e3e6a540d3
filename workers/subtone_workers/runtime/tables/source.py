"""What labeling needs from a caller's table, whichever library made it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from subtone_workers.core.decoding.column_decoder import Cells, Column


class Source(ABC):
    """Rows to label."""

    row_count: int

    @abstractmethod
    def wrap(self, results: pa.Table, keep: Sequence[str]) -> Any:
        """Return the kept columns and then the results, as a table of the caller's type."""

    def keepable_names(self) -> list[Any]:
        return []


class TableSource(Source):
    """Has named columns, and a record in each row."""

    names: list[str]

    @abstractmethod
    def may_hold_text(self, position: int) -> bool: ...

    @abstractmethod
    def read(self, position: int, rows: slice, cells: Cells, name: str, *, is_id: bool) -> None:
        """Add some rows of a column to the cells, under this name."""


class SeriesSource(Source):
    """Has one value a row, which is a text or a whole record."""

    @abstractmethod
    def values(self, rows: slice) -> Column: ...
