"""One time-out for every interface: a periodic signal that interrupts a call that has lasted too long.

A timer for each call would cost more than a small filter does. The watchdog counts its own ticks,
not the clock, so a machine that was suspended does not blame the filter when it wakes.
"""

import signal
from types import FrameType
from typing import Self


class TimedOut(BaseException):
    """Not an `Exception`, so that a Python filter's own handlers let it pass."""


class Watchdog:
    """For the main thread. Set `began` to a new non-zero value when a call starts, and to 0 when it ends."""

    def __init__(self, timeout: float) -> None:
        self.began = 0.0
        self.timeout = timeout
        self._tick = min(timeout / 4, 0.25)
        self._watched = 0.0
        self._waited = 0.0

    def __enter__(self) -> Self:
        self._handler = signal.signal(signal.SIGALRM, self._on_tick)
        self._timer = signal.setitimer(signal.ITIMER_REAL, self._tick, self._tick)
        return self

    def __exit__(self, *_: object) -> None:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, self._handler)
        signal.setitimer(signal.ITIMER_REAL, *self._timer)

    def _on_tick(self, _signal: int, _frame: FrameType | None) -> None:
        self._waited = self._waited + self._tick if self.began and self.began == self._watched else 0.0
        self._watched = self.began
        if self._waited >= self.timeout:
            raise TimedOut
