"""Keeps count of the passes across which each function's results were compared, to say which were not."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple


class Uncompared(NamedTuple):
    """The passes that made `stages` may have changed the results of `function` unnoticed."""

    function: str
    stages: Sequence[int]
    reason: str


class Comparisons:
    def __init__(self) -> None:
        self._covered: dict[str, set[int]] = {}
        self._reasons: dict[str, dict[int, str]] = {}

    @property
    def functions(self) -> list[str]:
        return list(self._covered)

    def expect(self, function: str) -> None:
        self._covered.setdefault(function, set())

    def agree(self, function: str, earlier: int, later: int) -> None:
        self._covered.setdefault(function, set()).update(range(earlier + 1, later + 1))

    def skip(self, function: str, number: int, reason: str) -> None:
        self._reasons.setdefault(function, {}).setdefault(number, reason)

    def missing(self, stages: Sequence[int]) -> list[Uncompared]:
        """What was not compared across the passes that made these stages."""
        found = []
        for function, covered in self._covered.items():
            if left := [number for number in stages if number not in covered]:
                reasons = self._reasons.get(function, {})
                nearest = min(reasons, key=lambda number: abs(number - left[0]), default=None)
                reason = "it is not there, or cannot be run" if nearest is None else reasons[nearest]
                found.append(Uncompared(function, left, reason))
        return found
