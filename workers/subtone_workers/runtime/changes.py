"""Tells a process that runs for long whether a folder has changed, with one small read in place of listings."""

import math
import time
import uuid

from subtone_workers.runtime.storage import Folder

_TRUST_SECONDS = 600
"""A writer may die before it sets the mark, and an earlier release or a copying tool sets none."""


class ChangeMark:
    """A file that gets new content after each change."""

    def __init__(self, folder: Folder, name: str) -> None:
        self._folder = folder
        self._name = name

    def set(self) -> None:
        self._folder.write(self._name, uuid.uuid4().hex.encode())

    def read(self) -> bytes:
        try:
            return self._folder.read(self._name)
        except FileNotFoundError:
            return b""


class ChangeWatch:
    def __init__(self, mark: ChangeMark) -> None:
        self._mark = mark
        self._seen = b""
        self._trusted_until = -math.inf

    def may_have_changed(self) -> bool:
        """Say whether it is time to look again. If that look fails, call `expire`."""
        content = self._mark.read()
        if content == self._seen and time.monotonic() < self._trusted_until:
            return False
        self._seen = content
        self._trusted_until = time.monotonic() + _TRUST_SECONDS
        return True

    def expire(self, seconds: float = 0) -> None:
        """Ask for another look within this time, whatever the mark says."""
        self._trusted_until = min(self._trusted_until, time.monotonic() + seconds)
