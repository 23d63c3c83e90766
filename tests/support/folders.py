"""File permissions that bind the test even when it runs as root."""

import ctypes
import os
from contextlib import contextmanager

_OVERRIDES = 0b110  # CAP_DAC_OVERRIDE and CAP_DAC_READ_SEARCH


@contextmanager
def bound_by_permissions():
    """For this thread, and the threads that it starts meanwhile."""
    if os.geteuid():
        yield
        return
    libc = ctypes.CDLL(None)
    header, capabilities = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    assert libc.capget(header, capabilities) == 0
    effective = capabilities[0]
    capabilities[0] &= ~_OVERRIDES
    assert libc.capset(header, capabilities) == 0
    try:
        yield
    finally:
        capabilities[0] = effective
        libc.capset(header, capabilities)


@contextmanager
def unlistable(path):
    mode = path.stat().st_mode
    path.chmod(0)
    try:
        with bound_by_permissions():
            yield
    finally:
        path.chmod(mode)
