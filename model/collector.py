"""Keeps Python's cycle collector out of loops that make millions of lasting objects, whose time it would triple."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    enabled = gc.isenabled()
    gc.disable()
    before = gc.get_count()[0]
    try:
        yield
    finally:
        if gc.get_count()[0] - before > 100_000:
            # Each later pass over a large cluster would stall for seconds. Reference counts still free it.
            gc.freeze()
        if enabled:
            gc.enable()


@contextmanager
def collector_slowed() -> Iterator[None]:
    """For work that also leaves cycles behind, which must still be freed."""
    usual = gc.get_threshold()
    gc.set_threshold(usual[0] and max(usual[0], 100_000), *usual[1:])
    try:
        yield
    finally:
        gc.set_threshold(*usual)
