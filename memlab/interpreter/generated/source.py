"""The text of a generated function. It holds only made-up names and integers, never a program's text."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import count
from types import CodeType
from typing import Any

from memlab.interpreter.records.values import CANNOT_COMPUTE

# Python's compiler takes 100 levels of indentation, and 20 of loops and handlers.
MOST_LEVELS, _MOST_LOOPS = 90, 15
_MOST_LINES = 30_000


class Unsuitable(Exception):
    """The loop gets no generated code. Loops within it still may."""


class Source:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.level = 1
        self._loops = 0
        self._objects: dict[str, Any] = {"UNUSUAL": (*CANNOT_COMPUTE, ArithmeticError, ValueError)}
        self._names: dict[int, str] = {}
        self._numbers = count()

    def fresh(self) -> str:
        """The name of a new local."""
        return f"v{next(self._numbers)}"

    def refer(self, item: object) -> str:
        """The name under which the code finds an object."""
        if id(item) not in self._names:
            self._names[id(item)] = f"k{len(self._names)}"
            self._objects[self._names[id(item)]] = item
        return self._names[id(item)]

    def add(self, *lines: str) -> None:
        if len(self.lines) > _MOST_LINES or self.level > MOST_LEVELS or self._loops > _MOST_LOOPS:
            raise Unsuitable
        self.lines += [" " * self.level + line for line in lines]

    def assign(self, targets: Iterable[str], values: Iterable[str]) -> None:
        """All at once, since a loop may pass on its arguments in another order."""
        if left := ", ".join(targets):
            self.add(f"{left} = {', '.join(values)}")

    @contextmanager
    def under(self, header: str) -> Iterator[None]:
        is_loop = header.startswith(("for ", "while "))
        self.add(f"{header}:")
        self.level, self._loops, start = self.level + 1, self._loops + is_loop, len(self.lines)
        yield
        if len(self.lines) == start:
            self.add("pass")
        self.level, self._loops = self.level - 1, self._loops - is_loop

    def function(self, parameters: str, **names: object) -> Callable[..., Any]:
        scope = {**self._objects, **names}
        exec(_compiled("\n".join([f"def hot_loop({parameters}):", *self.lines])), scope)
        function: Callable[..., Any] = scope.pop("hot_loop")
        return function


@lru_cache(maxsize=64)
def _compiled(text: str) -> CodeType:
    """A check replays one program many times."""
    return compile(text, "<generated>", "exec")


def listed(items: Iterable[str]) -> str:
    """The items of a tuple, however many there are."""
    return "".join(f"{item}, " for item in items)
