"""Shows long work on standard error."""

import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

log = logging.getLogger(__name__)
T = TypeVar("T")
_LOG_SECONDS = 30


def steps(items: Sequence[T], description: str) -> Iterator[T]:
    """Show a bar on a terminal, and a line now and then in a log."""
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


def progress_of(items: Iterable[T], verb: str, size: Callable[[T], int] = lambda _: 1) -> Iterator[T]:
    """Pass items on, and show their count on a terminal once the work has taken a second."""
    if not sys.stderr.isatty():
        yield from items
        return
    count = 0
    started = shown_at = time.monotonic()
    try:
        for item in items:
            count += size(item)
            if (now := time.monotonic()) > max(started + 1, shown_at + 0.2):
                shown_at = now
                print(f"\x1b[K{verb} {count:,}, {count / (now - started):,.0f} a second", end="\r", file=sys.stderr)
            yield item
    finally:
        print("\x1b[K", end="", file=sys.stderr)
