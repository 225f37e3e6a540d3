"""Models that take their time. With `python slow_runner.py`, `subtone` can serve them."""

import time

from subtone_schemas.labeled import Result
from subtone_schemas.manifest import Manifest
from subtone_workers.cli.main import main
from subtone_workers.core.bundle import Bundle
from subtone_workers.core.runners.base import StatelessRunner
from subtone_workers.core.runners.registry import RUNNERS
from subtone_workers.runtime.models.store import ModelStore

HARD = "hard"
HARD_SECONDS = 0.02


class SlowRunner(StatelessRunner):
    """Takes a given time for each word. A `HARD` text takes longer, and only after one is `is_overdue` asked."""

    sleep = staticmethod(time.sleep)

    def __init__(self, bundle):
        super().__init__(bundle)
        self._seconds_a_word = float(bundle.file("seconds.txt"))

    def read(self, block):
        results = []
        for event in block.events:
            self.sleep(self._seconds_a_word * len(event.body.split()))
            results.append(Result("yes", model=self.version))
            if event.body.startswith(HARD):
                self.sleep(HARD_SECONDS)
                if block.is_overdue():
                    break
        return results


def store_model(settings, task, kind, seconds_a_word, version="one", action="promote"):
    manifest = Manifest(task=task, kind=kind, labels=("yes", "no"), version=version, runner="slow", recipe="none")
    store = ModelStore(settings.model_store_location)
    store.add(Bundle.seal(manifest, {"seconds.txt": b"%f" % seconds_a_word}))
    store.record(task, action, version)


if __name__ == "__main__":
    RUNNERS["slow"] = SlowRunner
    main()
