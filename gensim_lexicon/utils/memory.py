"""Control of glibc's allocator, which keeps freed memory in the process. Elsewhere this does nothing."""

import ctypes
import os
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # parameters of mallopt
MAX_DYNAMIC_TRIM_BYTES, MAX_DYNAMIC_MMAP_BYTES = 64 << 20, 32 << 20  # glibc's limits when neither is set
DEFAULT_MMAP_BYTES = 128 << 10

_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def release_freed_memory() -> None:
    """Call before allocating large matrices, which cannot reuse the fragments that earlier steps freed."""
    if _glibc:
        _glibc.malloc_trim(0)


def configure_malloc(retain_freed_memory: bool) -> None:
    """Override or restore MALLOC_TRIM_THRESHOLD_, which Dask sets so that freed memory is released at once.

    Each batch's scratch buffers must then be faulted in again, which causes 8 times as many page faults.
    """
    threshold = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    if _glibc and threshold.isdigit():
        _glibc.mallopt(M_TRIM_THRESHOLD, MAX_DYNAMIC_TRIM_BYTES if retain_freed_memory else int(threshold))
        _glibc.mallopt(
            M_MMAP_THRESHOLD, MAX_DYNAMIC_MMAP_BYTES if retain_freed_memory else DEFAULT_MMAP_BYTES
        )
