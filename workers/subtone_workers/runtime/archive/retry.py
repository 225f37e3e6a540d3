"""Starts a piece of work again when a compaction deletes a file under it. The work must list the files anew."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")


def restart_after_compaction(produce: Callable[[], Iterable[T]]) -> Iterator[T]:
    """Yield what each attempt yields, until one gets to its end."""
    while True:
        with suppress(FileNotFoundError):
            yield from produce()
            return


def retry_after_compaction(compute: Callable[[], T]) -> T:
    """Return the result of the first attempt that gets to its end."""
    (result,) = restart_after_compaction(lambda: [compute()])
    return result
