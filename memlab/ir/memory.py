"""Keeping Python's own bookkeeping out of the way of large programs."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_FRAMES_PER_LEVEL = 16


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


def allow_nesting(depth: int) -> None:
    """Let code recurse over regions that nest this deep."""
    needed = 1000 + _FRAMES_PER_LEVEL * depth
    if depth > 20 and sys.getrecursionlimit() < needed:
        sys.setrecursionlimit(needed)
