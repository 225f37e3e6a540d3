"""Swaps a process's models from a thread, as the store changes."""

import threading
import time
from collections.abc import Sequence

from subtone_schemas.settings import Settings
from subtone_workers.runtime.models.following import StoreFollower
from subtone_workers.runtime.models.serving import FollowedTask
from subtone_workers.runtime.tuning import release_freed_memory

_STORE_POLL_SECONDS = 2


def start_swapping(settings: Settings, tasks: Sequence[FollowedTask]) -> None:
    """`tasks` may grow later."""
    threading.Thread(target=_follow_store, args=(StoreFollower(settings, tasks),), daemon=True).start()


def _follow_store(follower: StoreFollower) -> None:
    has_swapped = True
    while True:
        time.sleep(_STORE_POLL_SECONDS)
        # Only by now has the last batch let go of the old model.
        if has_swapped:
            release_freed_memory()
        has_swapped = follower.refresh()
