"""Keeping Python's own bookkeeping out of the way of large programs."""

from __future__ import annotations

import gc
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_FRAMES_PER_LEVEL = 16
_SHALLOW = 20  # levels of regions that fit within Python's default limit
# Diagrams and interpreted calls recurse deeply. Python's frames live on the heap, so that is harmless.
_FRAMES_FOR_ENGINES = 2_000_000
_limits: list[int] = []  # the process's own recursion limit, then each that is still needed
_limits_lock = threading.RLock()


@contextmanager
def collector_paused() -> Iterator[None]:
    """Building IR makes many objects and no garbage; collecting meanwhile doubles the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _raise_recursion_limit(frames: int) -> Callable[[], None]:
    """Returns the function that undoes it. When all are undone, the process has its own limit back."""

    def undo() -> None:
        with _limits_lock:
            del _limits[_limits.index(frames, 1)]
            sys.setrecursionlimit(max(_limits))

    with _limits_lock:
        _limits[:] = [*(_limits if len(_limits) > 1 else [sys.getrecursionlimit()]), frames]
        sys.setrecursionlimit(max(_limits))
    return undo


@contextmanager
def room_to_work() -> Iterator[None]:
    """Allow deep recursion and pause the collector, for the time of a proof or a run."""
    undo = _raise_recursion_limit(_FRAMES_FOR_ENGINES)
    try:
        with collector_paused():
            yield
    finally:
        undo()


def allow_nesting(depth: int, owner: object) -> None:
    """Let code recurse over regions that nest this deep, for as long as `owner` lives."""
    if depth > _SHALLOW:
        weakref.finalize(owner, _raise_recursion_limit(1000 + _FRAMES_PER_LEVEL * depth))
