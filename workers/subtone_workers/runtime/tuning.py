"""Settings of the process that labeling runs faster under. Only commands use them, never the Python API."""

import ctypes
import gc
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def tune_for_batches() -> None:
    # A batch makes thousands of short-lived objects and no cycles, so frequent collections would find nothing.
    gc.freeze()
    gc.set_threshold(100_000)
    # glibc would give each batch's arrays back to the kernel, and faulting them in again takes a tenth of the time.
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 16 * 2**20)
        libc.mallopt(_M_TRIM_THRESHOLD, 64 * 2**20)
