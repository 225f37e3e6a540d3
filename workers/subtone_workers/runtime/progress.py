"""Shows long work on standard error."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Self, TypeVar

log = logging.getLogger(__name__)
T = TypeVar("T")
_LOG_SECONDS = 30
_QUIET_SECONDS = 1
_REDRAW_SECONDS = 0.2
_CLEAR_LINE = "\x1b[K"


def steps(items: Sequence[T], description: str) -> Iterator[T]:
    """Pass items on, with a bar on a terminal, and a line now and then in a log."""
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    if console.is_terminal:
        yield from track(items, description, console=console, transient=True)
        return
    logged_at = time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - logged_at > _LOG_SECONDS:
            log.info("%s: %d%%", description, 100 * done // len(items))
            logged_at = time.monotonic()
        yield item


class RunningCount:
    """Shows a count and its rate on a terminal, once the work has taken a second."""

    def __init__(self, verb: str) -> None:
        self._verb = verb
        self._is_shown = sys.stderr.isatty()
        self._count = 0
        self._started_at = time.monotonic()
        self._next_draw_at = self._started_at + _QUIET_SECONDS

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_shown:
            print(_CLEAR_LINE, end="", file=sys.stderr)

    def add(self, count: int) -> None:
        self._count += count
        if not self._is_shown:
            return
        now = time.monotonic()
        if now > self._next_draw_at:
            self._next_draw_at = now + _REDRAW_SECONDS
            rate = self._count / (now - self._started_at)
            print(f"{_CLEAR_LINE}{self._verb} {self._count:,}, {rate:,.0f} a second", end="\r", file=sys.stderr)


def progress_of(items: Iterable[T], verb: str) -> Iterator[T]:
    """Pass items on, with a `RunningCount` of them."""
    with RunningCount(verb) as count:
        for item in items:
            count.add(1)
            yield item
