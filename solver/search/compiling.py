"""Compiles the kernel once for each installation, in a process of its own, so that no time limit waits for it."""

import hashlib
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numba
import numpy as np

from kubeplace.solver.problem.problem import Problem
from kubeplace.solver.search.annealing import board, kernel, tables
from kubeplace.solver.search.annealing.annealer import Annealer
from kubeplace.solver.search.annealing.schedule import COLD
from kubeplace.solver.search.fillings import pricing

LONGEST_COMPILE_SECONDS = 120


def _marker(suffix: str) -> Path:
    """A file beside numba's cache, named after what makes that cache stale."""
    sources = [Path(module.__file__ or "").stat() for module in (board, kernel, tables, pricing)]
    stamp = repr([sys.version, numba.__version__, *((source.st_mtime, source.st_size) for source in sources)])
    return (
        Path(str(kernel.anneal.stats.cache_path)) / f"kernel-{hashlib.sha256(stamp.encode()).hexdigest()[:16]}.{suffix}"
    )


def is_compiled() -> bool:
    return _marker("compiled").exists()


def compile_in_background() -> None:
    """The process outlives a short command, so that the next one finds the kernel ready."""
    started = _marker("started")
    if not started.exists() or time.time() - started.stat().st_mtime > LONGEST_COMPILE_SECONDS:
        started.touch()
        quiet = subprocess.DEVNULL
        subprocess.Popen(
            [sys.executable, "-P", "-m", __name__], stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True
        )


def compile_now() -> None:
    """Runs each entry point on the smallest problem there is, which compiles it or loads it from the cache."""
    if not is_compiled():
        # numba notices a change only in the file of the function that is called.
        for entry in (kernel.anneal, kernel.insert, kernel.recall, kernel.seat):
            entry.recompile()
    zero, one, yes = np.zeros(1, np.int64), np.ones((1, 1), np.int64), np.ones(1, bool)
    fields: dict[str, Any] = {
        **dict.fromkeys(("class_of", "level", "reluctance", "misplaced", "mask_of", "price"), zero),
        **dict.fromkeys(("free", "running", "daemon", "always_kept", "drained"), yes),
        **dict.fromkeys(("need", "held", "capacity"), one),
        **dict.fromkeys(("checked", "masks"), one > 0),
    }
    problem = Problem(home=np.zeros(1, np.int32), resources=("cpu",), **fields)
    annealer = Annealer(tables.Flattened(problem), problem.home, np.random.default_rng(0))
    annealer.insert(zero)
    annealer.recall()
    with ThreadPoolExecutor(1) as pool:
        annealer.run(COLD, 1, pool, 1)
    pricing.best_fillings(one * 1.0, zero * 1.0, one * 1.0, one, one, 1, 0)
    _marker("compiled").touch()


if __name__ == "__main__":
    compile_now()
