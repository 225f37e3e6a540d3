"""Sets up the log."""

import logging

_QUIET_SECONDS = 10
_OUR_LOGGERS = ("subtone_workers", "subtone_training")
# These log every retry and every missing topic; what matters reaches us in other ways.
_SILENCED_LOGGERS = ("kafka", "aiokafka.cluster", "aiokafka.coordinator.assignors")


class WithoutRepeats(logging.Filter):
    """Drops aiokafka's repeats: while a broker is away, it would log the same few lines fifty times a second."""

    def __init__(self) -> None:
        super().__init__()
        self._logged_at: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if not record.name.startswith("aiokafka"):
            return True
        source_line = (record.pathname, record.lineno)
        if record.created < self._logged_at.get(source_line, 0) + _QUIET_SECONDS:
            return False
        self._logged_at[source_line] = record.created
        return True


def set_up_logging() -> None:
    handler = logging.StreamHandler()
    handler.addFilter(WithoutRepeats())
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s", handlers=[handler])
    for name in _OUR_LOGGERS:
        logging.getLogger(name).setLevel(logging.INFO)
    for name in _SILENCED_LOGGERS:
        logging.getLogger(name).setLevel(logging.CRITICAL)
