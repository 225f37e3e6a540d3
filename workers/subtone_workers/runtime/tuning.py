"""Makes a process quicker at labeling batches."""

import ctypes
import gc
import platform

_ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000
_LARGEST_ARRAY_KEPT = 30 * 2**20
"""Just under the most that glibc will raise its threshold to."""


def tune_for_batches() -> None:
    """Only commands call this, since a library must leave its host's garbage collector alone."""
    # A batch makes thousands of short-lived objects and no cycles, so frequent collections would find nothing.
    gc.freeze()
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    keep_freed_arrays()


def keep_freed_arrays() -> None:
    """glibc gives each batch's arrays back to the kernel, and faulting them in again takes a fifth of the time.

    It stops doing so for blocks up to the largest that has been freed (see mallopt(3)). This one is never touched.
    """
    bytes(_LARGEST_ARRAY_KEPT)


def release_freed_memory() -> None:
    """Give the kernel back what glibc keeps. Otherwise each model that is swapped out leaves tens of MB behind."""
    libc_name, _ = platform.libc_ver()
    if libc_name == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
