"""A figure for peak memory, and how far it can be trusted.

Every claim is about each run that returns without a fault, whatever its inputs. It counts the bytes that the
function and its callees allocate off the stack, as `RunResult.peak_bytes` does.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

EXACT, AT_MOST, AT_LEAST, ESTIMATE = "exact", "at most", "at least", "estimate"
_SIGNS = {EXACT: "", AT_MOST: "≤", AT_LEAST: "≥"}
_WORDS = {AT_MOST: "an upper bound", AT_LEAST: "a lower bound", ESTIMATE: "an estimate"}

# Why a peak is not exact. Where several hold, the first is given.
TENSORS = "tensors have no buffers yet, and are left out"
UNSEEN = "memory that an op or a call may take unseen is left out"
DYNAMIC = "sizes that only a run can tell are left out"
LEAKING = "a loop leaks each time round, and is counted once"
PARALLEL = "the iterations of a parallel loop are counted as one"
RECURSIVE = "a function that calls itself is counted once"
UNSURE_END = "which buffers are alive together depends on the branches and trips taken"
LAYOUT = "a layout may take more room than its elements"
MAY_NOT_RUN = "a branch or a loop may not run"
_OMISSIONS = (TENSORS, UNSEEN, DYNAMIC, LEAKING, PARALLEL, RECURSIVE)
_DOUBTS = (*_OMISSIONS, UNSURE_END, LAYOUT, MAY_NOT_RUN)


class Peak(NamedTuple):
    """No run peaks below `least` or above `most`, which is None if no bound is known.

    `bytes` is the figure to show, `kind` says what it is, and `doubt` why it is not exact.
    """

    bytes: int
    least: int
    most: int | None
    doubt: str = ""

    @property
    def kind(self) -> str:
        if self.bytes == self.most:
            return EXACT if self.bytes == self.least else AT_MOST
        return AT_LEAST if self.bytes == self.least else ESTIMATE

    @property
    def sign(self) -> str:
        """What stands before the figure wherever it is shown."""
        return _SIGNS.get(self.kind, self.sign_of_estimate)

    @property
    def sign_of_estimate(self) -> str:
        """One that leaves something out may be far too low."""
        return "≳" if self.doubt in _OMISSIONS else "≈"

    @property
    def caveat(self) -> str:
        """What the figure is and why, or "" if it is exact."""
        return "" if self.kind == EXACT else f"{_WORDS[self.kind]}: {self.doubt}"


class Share(NamedTuple):
    """From `start` to `end`, both included, something holds between `least` and `most` bytes."""

    start: int
    end: int
    least: int
    most: int | None
    doubt: str = ""


def totals(spans: Iterable[tuple[int, int, int]], length: int) -> list[int]:
    """At each time, the sum of the amounts whose first and last time enclose it."""
    changes = [0] * (length + 1)
    for start, end, amount in spans:
        if start <= end:
            changes[start] += amount
            changes[end + 1] -= amount
    return list(accumulate(changes[:-1]))


def bounded(estimate: int, shares: Sequence[Share], length: int) -> Peak:
    """The estimate, between the bounds that the shares add up to."""
    least = max(totals(((s.start, s.end, s.least) for s in shares), length), default=0)
    most = None
    if all(share.most is not None for share in shares):
        most = max(totals(((s.start, s.end, s.most or 0) for s in shares), length), default=0)
    doubts = {share.doubt for share in shares if share.least != share.most and least != most}
    figure = max(least, estimate if most is None else min(estimate, most))
    return Peak(figure, least, most, next((doubt for doubt in _DOUBTS if doubt in doubts), ""))
