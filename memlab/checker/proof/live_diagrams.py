"""Which diagrams the rest of a function or loop body may still look at."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, islice

from memlab.checker.domain.state import AbstractState
from memlab.checker.structure.control_graph import FlowLoop, FlowNode, Items
from memlab.checker.transfer.joins import Pending
from memlab.ir import Op, Value

_LOOK_AHEAD = 64
_WEIGHT_OF_A_PATH = 8


class LiveDiagrams:
    """Liveness over the ops of `items`, which it numbers. The `lasting` values are live at the end."""

    def __init__(
        self, state: AbstractState, items: Items, pending: Pending, lasting: Sequence[Value]
    ) -> None:
        self.position: dict[Op, int] = {}
        self._state, self._pending = state, pending
        self._first: dict[Value | FlowNode, int] = {}
        self._last: dict[Value | FlowNode, int] = {}
        self._summary_calls: set[int] = set()
        self._live: list[Value] = []
        self._seen = 0
        returned: list[Value] = []
        for item in items:
            if isinstance(item, FlowLoop):
                self._summary_calls.add(len(self.position))
                self._mention([*item.captured, *item.headers, *item.exits])
            else:
                self._number(item)
                returned += item.returns or ()
        self._mention([*lasting, *returned])
        changes = [0] * (len(self.position) + 2)
        for subject, first in self._first.items():
            weight = _WEIGHT_OF_A_PATH if isinstance(subject, FlowNode) else 1
            changes[first + 1] += weight
            changes[self._last[subject] + 1] -= weight
        self._load = list(accumulate(changes))

    def _number(self, node: FlowNode) -> None:
        self._mention([node, *node.parameters])
        for op in node.ops:
            self.position[op] = len(self.position) + 1
            self._mention([*op.operands, *op.results])
            if op in self._state.facts.callee:
                self._summary_calls.add(len(self.position))
        self._mention([node.selector, *(x for edge in node.edges for x in (edge.target, *edge.values))])

    def _mention(self, subjects: Iterable[Value | FlowNode | None]) -> None:
        now, first, last = len(self.position), self._first, self._last
        for subject in filter(None, subjects):
            last[subject] = now
            if subject not in first:
                first[subject] = now

    def fewest_live(self, start: int) -> int:
        """The position with the fewest live values and waiting paths, from here to the next loop or call."""
        ahead = range(start, min(start + _LOOK_AHEAD, len(self.position)) + 1)
        end = next((position for position in ahead if position in self._summary_calls), ahead[-1])
        return min(range(start, end + 1), key=self._load.__getitem__)

    def advance(self, now: int) -> None:
        """Move to a position, and drop the values that are dead there."""
        values = self._state.frame.values
        new = list(islice(reversed(values), len(values) - self._seen))[::-1]
        self._seen = len(values)
        self._live = [value for value in self._live + new if self._last.get(value, 0) >= now]

    def paths(self) -> list[int]:
        """The conditions of this path, and of those that wait to join it."""
        waiting = [arrival.where for arrival in self._pending.values()]
        return [self._state.path, *waiting, *(where for _, where, _ in self._state.frame.returns)]

    def rewrite(self, change: Callable[[int], int]) -> None:
        """Pass each live diagram through `change`."""
        frame = self._state.frame
        tables = [*self._state.shared_tables.values(), *map(frame.descriptors.get, self._live)]
        for table in dict.fromkeys(tables):
            if table and table.cells:
                table.cells = {key: change(node) for key, node in table.cells.items()}
        for value in self._live:
            frame.values[value] = change(frame.values[value])
            if value in frame.handles:
                frame.handles[value] = tuple(map(change, frame.handles[value]))
        frame.stack[:] = map(change, frame.stack)
        for target, arrival in self._pending.items():
            self._pending[target] = arrival._replace(nodes=[node and change(node) for node in arrival.nodes])
