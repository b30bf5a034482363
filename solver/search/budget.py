"""How much effort is left: seconds on the clock or, for repeatable plans, counted work."""

import time
from dataclasses import dataclass, field
from threading import Event


@dataclass
class Clock:
    """One unit of work is about a second, but the same on every machine and run."""

    counts_work: bool = False
    interrupted: Event = field(default_factory=Event)
    work: float = 0.0

    def now(self) -> float:
        return self.work if self.counts_work else time.monotonic()


@dataclass(frozen=True)
class Budget:
    clock: Clock
    start: float
    end: float

    @property
    def left(self) -> float:
        return 0.0 if self.clock.interrupted.is_set() else max(0.0, self.end - self.clock.now())

    @property
    def spent(self) -> float:
        return self.clock.now() - self.start

    @property
    def progress(self) -> float:
        """From 0 to 1."""
        return 1 - left / (self.end - self.start) if (left := self.left) else 1.0

    def is_over(self) -> bool:
        return not self.left

    def charge(self, work: float) -> None:
        self.clock.work += work

    def tick(self, work: float) -> bool:
        """Charges for one step of a loop, and tells whether to stop."""
        self.charge(work)
        return self.is_over()

    def next(self, amount: float) -> "Budget":
        """So much from now on, or what is left if that is less."""
        now = self.clock.now()
        return Budget(self.clock, now, min(self.end, now + amount))

    def share(self, fraction: float) -> "Budget":
        return self.next(fraction * self.left)

    def reserving(self, amount: float) -> "Budget":
        return self.next(self.left - amount)
