"""Shows long work on standard error: a bar on a terminal, a line per step in a log."""

import logging
import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

from rich.console import Console
from rich.progress import track

log = logging.getLogger(__name__)
T = TypeVar("T")
_LOG_SECONDS = 30


def steps(items: Sequence[T], description: str) -> Iterator[T]:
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
