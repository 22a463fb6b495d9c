"""Ends work that takes too long, so that a suite always finishes."""

from __future__ import annotations

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from traceback import walk_stack
from types import FrameType

# The alarm repeats, since it lets an import finish, and Python drops what is raised within a finaliser.
_SECONDS_BETWEEN_ALARMS = 0.2


class OutOfTime(BaseException):
    """Like an interrupt, it passes every handler of errors."""


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Raises `OutOfTime` in the main thread. It counts CPU time, so a busy machine changes no verdict.

    The opt tool is another process, and has a limit of its own.
    """
    is_late = False

    def ring(_: int, frame: FrameType | None) -> None:
        nonlocal is_late
        is_late = True
        is_importing = any("importlib" in each.f_code.co_filename for each, _ in walk_stack(frame))
        if not (is_importing or isinstance(sys.exception(), OutOfTime)):
            raise OutOfTime

    previous, report = signal.signal(signal.SIGPROF, ring), sys.unraisablehook
    sys.unraisablehook = lambda dropped: None if is_late else report(dropped)
    try:
        signal.setitimer(signal.ITIMER_PROF, seconds, _SECONDS_BETWEEN_ALARMS)
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)
        sys.unraisablehook = report
        if is_late:  # during a call of z3, ctypes turns the exception into another
            raise OutOfTime
