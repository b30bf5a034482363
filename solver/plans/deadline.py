"""The moment by which the answer to a question is due."""

import math
import time
from dataclasses import dataclass, replace

from kubeplace.solver.options import Options


@dataclass(frozen=True)
class Deadline:
    at: float = math.inf
    """In the terms of `time.monotonic`."""

    @staticmethod
    def of(options: Options, started: float | None, default: float = math.inf) -> "Deadline":
        """Under a work limit nothing may depend on the clock, so `default` does not apply."""
        seconds = options.time_limit or (default if options.work_limit is None else math.inf)
        return Deadline((time.monotonic() if started is None else started) + seconds)

    @property
    def left(self) -> float:
        return max(0.0, self.at - time.monotonic())

    def passed(self) -> bool:
        return time.monotonic() >= self.at

    def share(self, fraction: float) -> "Deadline":
        """The deadline of a task that starts now and may take this much of the time left."""
        return Deadline(time.monotonic() + self.left * fraction)

    def limit(self, options: Options) -> Options:
        """The options for a search that starts now."""
        return options if self.at == math.inf else replace(options, time_limit=max(self.left, 0.05))
