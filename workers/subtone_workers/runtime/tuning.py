"""Tunes the garbage collector and malloc for labeling. Only commands do this, never the Python API."""

import ctypes
import gc
import platform

# The numbers of these parameters in glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_MMAP_THRESHOLD_BYTES = 16 * 2**20
_TRIM_THRESHOLD_BYTES = 64 * 2**20
_ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000


def tune_for_batches() -> None:
    # A batch makes thousands of short-lived objects and no cycles, so frequent collections would find nothing.
    gc.freeze()
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    # glibc would give each batch's arrays back to the kernel, and faulting them in again takes a tenth of the time.
    libc_name, _ = platform.libc_ver()
    if libc_name == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, _MMAP_THRESHOLD_BYTES)
        libc.mallopt(_M_TRIM_THRESHOLD, _TRIM_THRESHOLD_BYTES)
