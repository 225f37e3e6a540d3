"""Sets up the log."""

import logging

_QUIET_SECONDS = 10


class WithoutRepeats(logging.Filter):
    """While a broker is away, its client would log the same few lines fifty times a second."""

    def __init__(self) -> None:
        super().__init__()
        self._logged_at: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        place = (record.pathname, record.lineno)
        if record.name.startswith("aiokafka") and record.created < self._logged_at.get(place, 0) + _QUIET_SECONDS:
            return False
        self._logged_at[place] = record.created
        return True


def set_up_logging() -> None:
    handler = logging.StreamHandler()
    handler.addFilter(WithoutRepeats())
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s", handlers=[handler])
    for name in ("subtone_workers", "subtone_training"):
        logging.getLogger(name).setLevel(logging.INFO)
    # These log every retry and every missing topic; what matters reaches us in other ways.
    for name in ("kafka", "aiokafka.cluster", "aiokafka.coordinator.assignors"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
