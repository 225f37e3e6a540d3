"""Warns of a path in the settings that a stream's records do not have, which is most often a typo."""

import logging

from subtone_workers.core.decoding.decoder import EventDecoder

log = logging.getLogger(__name__)
_EVENTS_TO_BE_SURE = 100


class MissingPathCheck:
    """Looks once at what a topic's decoder has found, when it has read enough events."""

    def __init__(self, topic: str, decoder: EventDecoder) -> None:
        self._topic = topic
        self._decoder = decoder
        self._events = 0

    def count_events(self, count: int) -> None:
        if self._events >= _EVENTS_TO_BE_SURE:
            return
        self._events += count
        if self._events < _EVENTS_TO_BE_SURE:
            return
        for path in self._decoder.fields.paths_never_found():
            log.warning(
                "%s has no `%s` in any of the %d events read so far; check that path in the settings",
                self._topic,
                path,
                self._events,
            )
