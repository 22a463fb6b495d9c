"""Ends work that takes too long, so that a suite always finishes."""

from __future__ import annotations

import signal
from collections.abc import Iterator
from contextlib import contextmanager

# Python drops an exception that is raised within a finaliser, so the alarm repeats.
_SECONDS_BETWEEN_ALARMS = 0.5


class OutOfTime(BaseException):
    """Like an interrupt, it passes every handler of errors."""


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Raises `OutOfTime` in the main thread. It counts CPU time, so a busy machine changes no verdict.

    The opt tool is another process, and has a limit of its own.
    """
    is_late = False

    def ring(*_: object) -> None:
        nonlocal is_late
        is_late = True
        raise OutOfTime

    previous = signal.signal(signal.SIGPROF, ring)
    try:
        signal.setitimer(signal.ITIMER_PROF, seconds, _SECONDS_BETWEEN_ALARMS)
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)
        if is_late:  # during a call of z3, ctypes turns the exception into another
            raise OutOfTime
