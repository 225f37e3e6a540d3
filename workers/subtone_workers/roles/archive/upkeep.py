"""Runs the archive's upkeep in a thread beside the batch loop."""

import logging
import threading
import time

from subtone_schemas.settings import Settings
from subtone_workers.runtime.archive.feedback import task_kinds
from subtone_workers.runtime.archive.search import IdSearch
from subtone_workers.runtime.archive.store import Archive
from subtone_workers.runtime.archive.upkeep import tidy

log = logging.getLogger(__name__)
_INTERVAL_SECONDS = 600
_MIN_PAUSE_SECONDS = 10
_PAUSE_PER_SECOND_OF_WORK = 4
"""However many tombstones come, upkeep takes at most a fifth of the time."""
_MIN_FILES_TO_MERGE = 8


class UpkeepThread(threading.Thread):
    def __init__(self, settings: Settings, archive: Archive) -> None:
        super().__init__(daemon=True)
        self._settings = settings
        self._archive = archive
        self._search = IdSearch(archive)
        self._requested = threading.Event()
        self.is_periodic = False
        """Whether upkeep also runs when it was not requested."""

    def request(self) -> None:
        self._requested.set()

    def run(self) -> None:
        while True:
            was_requested = self._requested.wait(_INTERVAL_SECONDS)
            self._requested.clear()
            started_at = time.monotonic()
            if was_requested or self.is_periodic:
                self._tidy()
            seconds_of_work = time.monotonic() - started_at
            time.sleep(max(_MIN_PAUSE_SECONDS, _PAUSE_PER_SECOND_OF_WORK * seconds_of_work))

    def _tidy(self) -> None:
        settings = self._settings
        try:
            kinds = task_kinds(settings)
            summary = tidy(self._archive, settings.retention_days, _MIN_FILES_TO_MERGE, kinds, self._search)
        except Exception as error:
            log.error("Upkeep failed, and will run again: %s", error)
        else:
            log.info("Upkeep %s", summary)
