"""A glibc setting that keeps freed memory. By default, each frame's large arrays are faulted in page by page."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4
_FRAME_BYTES = 2**25


def keep_freed_memory(*, everything: bool = False) -> None:
    """Keep enough freed memory for a few frames, or with `everything` all of it.

    This changes the whole process, so only commands call it.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1 if everything else 4 * _FRAME_BYTES)
        libc.mallopt(*((_M_MMAP_MAX, 0) if everything else (_M_MMAP_THRESHOLD, _FRAME_BYTES)))
