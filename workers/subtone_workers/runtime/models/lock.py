"""A lock that needs only what a disk and S3 share: a listing shows every file that was written before it began."""

import random
import re
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from subtone_schemas.errors import SubtoneError
from subtone_workers.runtime.storage import Folder

ABANDONED_AFTER_SECONDS = 30.0
_PATIENCE_SECONDS = 3 * ABANDONED_AFTER_SECONDS
_FIRST_WAIT_SECONDS = 0.05
_LONGEST_WAIT_SECONDS = 1.0
_CLAIM_NAME = re.compile(r"[0-9a-f]{32}\.lock")


class Lease:
    """The time for which a lock is certain to be respected."""

    def __init__(self) -> None:
        self._start = time.monotonic()

    @property
    def share_used(self) -> float:
        return (time.monotonic() - self._start) / ABANDONED_AFTER_SECONDS

    def require(self) -> None:
        if self.share_used > 0.75:
            raise SubtoneError("the model store answered too slowly, so nothing was changed; try again")


@contextmanager
def locked(folder: Folder, place: str) -> Iterator[Lease]:
    """Write a claim, and go on if it is the only one. Of two that claim at once, at least one sees the other."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    longest_wait = _FIRST_WAIT_SECONDS
    while time.monotonic() < deadline:
        claim = f"{uuid.uuid4().hex}.lock"
        lease = Lease()
        folder.write(f"{place}/{claim}", b"")
        try:
            # A claim that took long to write leaves too little time for the work.
            if _is_only_claim(folder, place, claim) and lease.share_used < 0.25:
                yield lease
                return
        finally:
            folder.delete(f"{place}/{claim}")
        time.sleep(random.uniform(0, longest_wait))
        longest_wait = min(2 * longest_wait, _LONGEST_WAIT_SECONDS)
    raise SubtoneError("other commands keep the model store busy, so nothing was changed; try again")


def _is_only_claim(folder: Folder, place: str, claim: str) -> bool:
    files = folder.list(place)
    if claim not in files:
        return False
    is_alone = True
    for name, info in files.items():
        if name == claim or not _CLAIM_NAME.fullmatch(name):
            continue
        # Both times are from the store's clock, so the clocks of the machines do not matter.
        age = files[claim].mtime - info.mtime
        if abs(age.total_seconds()) > ABANDONED_AFTER_SECONDS:
            folder.delete(f"{place}/{name}")
        else:
            is_alone = False
    return is_alone
