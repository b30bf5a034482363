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
