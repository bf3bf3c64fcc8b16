"""Keeps a long-running process from holding on to freed memory. Only glibc needs this.

Each write starts the index's threads. Left alone, glibc gives each thread an arena, and each arena keeps 16 MB or more.
"""

import ctypes
import platform

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_ARENA_MAX = -8  # from malloc.h


def share_arenas() -> None:
    """Only the first arena can be trimmed in full."""
    if _GLIBC:
        _GLIBC.mallopt(_M_ARENA_MAX, 1)


def release() -> None:
    if _GLIBC:
        _GLIBC.malloc_trim(0)
