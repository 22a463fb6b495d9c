"""Keeps count of the passes across which each function's results were compared, to say which were not."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Sequence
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
        self._first: dict[str, int] = {}  # the first stage that has each function
        self._gone: dict[str, int] = {}  # the stage from which on it is missing

    @property
    def functions(self) -> list[str]:
        return list(self._covered)

    def expect(self, functions: Iterable[str], number: int) -> None:
        """These are the public functions of a stage."""
        present = dict.fromkeys(functions)
        for function in present:
            self._covered.setdefault(function, set())
            self._first.setdefault(function, number)
            self._gone.pop(function, None)
        for function in self._covered.keys() - present.keys() - self._gone.keys():
            self._gone[function] = number
            self.skip(function, number, "it is gone, or no longer public")

    def agree(self, function: str, earlier: int, later: int) -> None:
        self._covered[function].update(range(earlier + 1, later + 1))

    def skip(self, function: str, number: int, reason: str) -> None:
        self._reasons.setdefault(function, {}).setdefault(number, reason)

    def compared(self, number: int) -> list[str]:
        """The functions whose results are the same before and after the pass that made this stage."""
        return [function for function, covered in self._covered.items() if number in covered]

    def missing(self, stages: Sequence[int]) -> list[Uncompared]:
        """What was not compared across the passes that made these stages, for each function and reason."""
        found = []
        for function, covered in self._covered.items():
            reasons, left = self._reasons.get(function, {}), dict[str, list[int]]()
            explained = sorted(reasons)
            for number in stages:
                if number not in covered and self._first[function] < number <= self._gone.get(
                    function, number
                ):
                    latest = max(bisect_right(explained, number) - 1, 0)
                    reason = reasons[explained[latest]] if explained else "it cannot be run"
                    left.setdefault(reason, []).append(number)
            found += [Uncompared(function, numbers, reason) for reason, numbers in left.items()]
        return found
