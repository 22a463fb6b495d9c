"""Queues that no value of the program names, such as that of a task's children."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Sequence
from typing import NamedTuple

from memlab.ir import Op, Type, Value

_NONE = Type("none")


class Dependence(NamedTuple):
    """The queue of those `siblings` that have one `kind` of dependence on an address."""

    siblings: Value
    address: Value
    kind: str


class ImplicitQueues:
    """Each belongs to a scope: a function, or an op within it.

    For each kind that is `shared`, a function takes over the queue that is current where it is called.
    `inherited` has those of each function, and `lent` those that each of the `calls` passes in their place.
    The calls that are `launches` of a coroutine start another thread, and lend it none of their own.
    """

    def __init__(self, calls: Sequence[Op], functions: Sequence[Op], launches: Collection[Op] = ()) -> None:
        self._launches = launches
        self.inherited: dict[Op, list[Value]] = {function: [] for function in functions}
        self.lent: dict[Op, list[Value]] = {call: [] for call in calls}
        self.dependences: dict[Value, Dependence] = {}
        self._queues: dict[tuple[Op, Hashable], Value] = {}

    def of(self, scope: Op, kind: Hashable) -> Value:
        return self._queues.setdefault((scope, kind), Value(_NONE, scope, "queue"))

    def share(self, kind: Hashable, scope_of: Callable[[Op], Op]) -> None:
        for function, queues in self.inherited.items():
            queues.append(self.of(function, kind))
        for call, queues in self.lent.items():
            queues.append(self.of(call if call in self._launches else scope_of(call), kind))
