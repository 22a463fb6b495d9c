"""Decision diagrams whose leaves are arbitrary values, so one node says "this if %a, else that".

A node is a number, and equal functions are equal numbers until `tidy`. Later variables stand nearer the
root: what a program does next then adds nodes on top of its history, which the caches spare it to revisit.
"""

from __future__ import annotations

from array import array
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

FALSE, TRUE, EITHER = 0, 1, 2
# A node carries the marks of all its leaves. This one is EITHER's; the higher bits mark pointers.
VAGUE = 1
_LEAF = -1
_FIRST_STAND_IN = 1 << 40
_FEW = 8
_LEAST_ROOM = 2_000_000
_CACHE_ENTRIES, _ENTRIES_PER_LIVE_NODE = 200_000, 200


class Exhausted(Exception):
    """The work allowed for a proof is spent."""


class Diagrams:
    """`fuel` is the work that may yet be done, and `room` the most of it that may be remembered at once."""

    def __init__(self, room: int = 0) -> None:
        self._room = max(room, _LEAST_ROOM)
        self.variable, self.low, self.high, self.marks = array("q"), array("i"), array("i"), array("b")
        self.value: dict[int, Any] = {}
        self.fuel = 0
        self._leaves: dict[Hashable, int] = {}
        self._nodes: dict[tuple[int, int, int], int] = {}
        self._ite: dict[tuple[int, int, int], int] = {}
        self._restricted: dict[tuple[int, int], int] = {}
        self._tables: dict[Hashable, dict[Any, Any]] = {}
        self._few: dict[int, tuple[int, ...] | None] = {}
        self._stands_for: list[int] = []
        self._stand_in: dict[int, int] = {}
        for value, marks in ((0, 0), (1, 0), ("either", VAGUE)):
            self.leaf(value, marks)

    def spend(self, amount: int) -> None:
        self.fuel -= amount
        if self.fuel < 0:
            raise Exhausted

    @contextmanager
    def at_most(self, work: int) -> Iterator[None]:
        """Hold back all the fuel but this much."""
        reserve = max(self.fuel - work, 0)
        self.fuel -= reserve
        try:
            yield
        finally:
            self.fuel += reserve

    def tidy(self, live: int = 0) -> None:
        """Empty the caches if they are large, beside the `live` nodes whose entries would be missed.

        The table of nodes goes too, so a function may get a second number. FALSE and TRUE never do.
        """
        if len(self._ite) > min(_CACHE_ENTRIES + _ENTRIES_PER_LIVE_NODE * live, self._room * 3 // 4):
            for cache in (self._ite, self._restricted, self._tables, self._few, self._nodes):
                cache.clear()

    def leaf(self, value: Hashable, marks: int = 0) -> int:
        node = self._leaves.get(value)
        if node is None:
            node = self._leaves[value] = len(self.marks)
            for column, entry in zip((self.variable, self.low, self.high, self.marks), (_LEAF, 0, 0, marks)):
                column.append(entry)
            self.value[node] = value
        return node

    def node(self, variable: int, low: int = FALSE, high: int = TRUE) -> int:
        if low == high:
            return low
        key = (variable, low, high)
        node = self._nodes.get(key)
        if node is None:
            marks = self.marks
            node = self._nodes[key] = len(marks)
            self.variable.append(variable)
            self.low.append(low)
            self.high.append(high)
            marks.append(marks[low] | marks[high])
        return node

    def ite(self, f: int, g: int, h: int) -> int:
        """`g` where the condition `f` holds, and `h` elsewhere."""
        if f <= TRUE:
            return g if f else h
        if g == f:
            g = TRUE
        if h == f:
            h = FALSE
        if g == h:
            return g
        if g == TRUE and h == FALSE:
            return f
        key = (f, g, h)
        result = self._ite.get(key)
        if result is None:
            # Most of a proof's time goes here, so this does without calls and tuples where it can.
            self.fuel -= 1
            if self.fuel < 0 or len(self._ite) > self._room:
                raise Exhausted
            variable, low, high = self.variable, self.low, self.high
            at_f, at_g, at_h = variable[f], variable[g], variable[h]
            top = at_f if at_f > at_g else at_g
            top = at_h if at_h > top else top
            f1, g1, h1 = f, g, h
            if at_f == top:
                f, f1 = low[f], high[f]
            if at_g == top:
                g, g1 = low[g], high[g]
            if at_h == top:
                h, h1 = low[h], high[h]
            clear = self.ite(f, g, h) if f > TRUE else g if f else h
            set_ = self.ite(f1, g1, h1) if f1 > TRUE else g1 if f1 else h1
            result = self._ite[key] = clear if clear == set_ else self.node(top, clear, set_)
        return result

    def pick(self, f: int, g: int, h: int) -> int:
        """`ite` for diagrams that may be pointers, whose leaves are new each time and so defeat the caches.

        It makes one node, whose variable stands in for the whole condition. `map` resolves stand-ins as
        soon as the leaves are no pointers.
        """
        if f <= TRUE or g == h or (self.marks[g] | self.marks[h]) <= VAGUE:
            return self.ite(f, g, h)
        variable = self._stand_in.get(f, _LEAF)
        if variable <= max(self.variable[g], self.variable[h]):
            variable = self._stand_in[f] = _FIRST_STAND_IN + len(self._stands_for)
            self._stands_for.append(f)
        return self.node(variable, h, g)

    def test(self, f: int) -> int:
        """The condition at the root of a diagram."""
        variable = self.variable[f]
        return (
            self._stands_for[variable - _FIRST_STAND_IN]
            if variable >= _FIRST_STAND_IN
            else self.node(variable)
        )

    def both(self, f: int, g: int) -> int:
        """Like `either` and `differ`, this also takes conditions that are EITHER in places."""
        if f > g:
            f, g = g, f
        if f <= TRUE:
            return g if f else FALSE
        if (self.marks[f] | self.marks[g]) & VAGUE:
            return self.combine("and", lambda a, b: min(a, b) and max(a, b), f, g)
        return self.ite(f, g, FALSE)

    def either(self, f: int, g: int) -> int:
        if f > g:
            f, g = g, f
        if f <= TRUE:
            return TRUE if f else g
        if (self.marks[f] | self.marks[g]) & VAGUE:
            return self.combine("or", lambda a, b: TRUE if TRUE in (a, b) else max(a, b), f, g)
        return self.ite(f, TRUE, g)

    def differ(self, f: int, g: int) -> int:
        if (self.marks[f] | self.marks[g]) & VAGUE:
            return self.combine("xor", lambda a, b: EITHER if EITHER in (a, b) else a ^ b, f, g)
        return self.ite(f, self.negate(g), g)

    def negate(self, f: int) -> int:
        return self.differ(f, TRUE) if self.marks[f] & VAGUE else self.ite(f, FALSE, TRUE)

    def implies(self, f: int, g: int) -> bool:
        return self.ite(f, g, TRUE) == TRUE

    def any(self, conditions: Iterable[int]) -> int:
        result = FALSE
        for condition in conditions:
            result = self.either(result, condition)
        return result

    def tree(self, conditions: Sequence[int], options: Sequence[int]) -> int:
        """The option whose number the conditions spell in binary, lowest bit first. The last one repeats."""
        level = list(options)
        for condition in conditions:
            level += level[-1:] * (len(level) % 2)
            level = [self.pick(condition, level[i + 1], level[i]) for i in range(0, len(level), 2)]
        return level[0]

    def table(self, key: Hashable) -> dict[Any, Any]:
        """A cache that lasts until `tidy` empties it."""
        table = self._tables.get(key)
        if table is None:
            table = self._tables[key] = {}
        return table

    def map(self, key: Hashable, change: Callable[[Any], int], f: int) -> int:
        """`f` with each leaf replaced by the leaf that `change` gives for its value. `key` names `change`.

        A change that is made only once has None for a key.
        """
        table = {} if key is None else self.table(key)
        result = table.get(f)
        return self._map(table, change, f) if result is None else result

    def _map(self, table: dict[int, int], change: Callable[[Any], int], f: int) -> int:
        """For a diagram that is not in the table."""
        self.spend(1)
        variable = self.variable[f]
        if variable == _LEAF:
            result = table[f] = int(change(self.value[f]))
            return result
        low, high = self.low[f], self.high[f]
        low = table[low] if low in table else self._map(table, change, low)
        high = table[high] if high in table else self._map(table, change, high)
        if low == high:
            result = low
        elif variable >= _FIRST_STAND_IN and (self.marks[low] | self.marks[high]) <= VAGUE:
            result = self.ite(self.test(f), high, low)
        else:
            result = self.node(variable, low, high)
        table[f] = result
        return result

    def among(self, f: int, values: tuple[Hashable, ...]) -> int:
        """Where `f` has one of these values."""
        return self.map(values, values.__contains__, f)

    def combine(self, key: Hashable, join: Callable[[int, int], int], f: int, g: int) -> int:
        """`map` for two diagrams. `join` takes their leaves and gives one."""
        return self._combine(self.table(key), join, f, g)

    def _combine(self, table: dict[Any, int], join: Callable[[int, int], int], f: int, g: int) -> int:
        at_f, at_g = self.variable[f], self.variable[g]
        top = max(at_f, at_g)
        if top == _LEAF:
            return join(f, g)
        result = table.get((f, g))
        if result is None:
            self.spend(1)
            f0, f1 = (self.low[f], self.high[f]) if at_f == top else (f, f)
            g0, g1 = (self.low[g], self.high[g]) if at_g == top else (g, g)
            low, high = self._combine(table, join, f0, g0), self._combine(table, join, f1, g1)
            result = table[f, g] = self.node(top, low, high)
        return result

    def restrict(self, f: int, care: int) -> int:
        """A diagram, usually a smaller one, that agrees with `f` wherever `care` holds."""
        at_f = self.variable[f]
        if care <= TRUE or at_f == _LEAF:
            return f
        if f == care:
            return TRUE
        if at_f >= _FIRST_STAND_IN:
            taken = self.both(care, self.test(f))
            return (
                self.restrict(self.high[f] if taken else self.low[f], care) if taken in (FALSE, care) else f
            )
        result = self._restricted.get((f, care))
        if result is None:
            self.spend(1)
            at_care = self.variable[care]
            c0, c1 = (self.low[care], self.high[care]) if at_care >= at_f else (care, care)
            if at_care > at_f:
                result = self.restrict(f, self.either(c0, c1))
            elif c0 == FALSE:
                result = self.restrict(self.high[f], c1)
            elif c1 == FALSE:
                result = self.restrict(self.low[f], c0)
            else:
                result = self.node(at_f, self.restrict(self.low[f], c0), self.restrict(self.high[f], c1))
            self._restricted[f, care] = result
        return result

    def exists(self, f: int, variables: Collection[int], cache: dict[int, int] | None = None) -> int:
        """Where some values of these variables make `f` hold. A cache is for one set of variables."""
        if f <= TRUE or not variables:
            return f
        cache = {} if cache is None else cache
        result = cache.get(f)
        if result is None:
            self.spend(1)
            result = self.exists(self.low[f], variables, cache)
            if self.variable[f] not in variables:
                result = self.node(self.variable[f], result, self.exists(self.high[f], variables, cache))
            elif result != TRUE:
                result = self.either(result, self.exists(self.high[f], variables, cache))
            cache[f] = result
        return result

    def compose(self, f: int, conditions: dict[int, int], cache: dict[int, int] | None = None) -> int:
        """`f` with conditions in place of some of its variables."""
        variable = self.variable[f]
        if variable == _LEAF:
            return f
        cache = {} if cache is None else cache
        result = cache.get(f)
        if result is None:
            self.spend(1)
            condition = conditions[variable] if variable in conditions else self.node(variable)
            high = self.compose(self.high[f], conditions, cache) if condition != FALSE else FALSE
            low = self.compose(self.low[f], conditions, cache) if condition != TRUE else FALSE
            result = cache[f] = self.ite(condition, high, low)
        return result

    def _reachable(self, roots: Iterable[int]) -> set[int]:
        seen = set(roots)
        work, variable, low, high = list(seen), self.variable, self.low, self.high
        for node in work:
            if variable[node] != _LEAF:
                if (child := low[node]) not in seen:
                    seen.add(child)
                    work.append(child)
                if (child := high[node]) not in seen:
                    seen.add(child)
                    work.append(child)
        self.spend(len(seen) // 4)
        return seen

    def support(self, *roots: int) -> set[int]:
        return {self.variable[node] for node in self._reachable(roots)} - {_LEAF}

    def leaves(self, *roots: int) -> list[int]:
        return sorted(node for node in self._reachable(roots) if self.variable[node] == _LEAF)

    def few_leaves(self, f: int) -> tuple[int, ...] | None:
        """The leaves, or None if there are many."""
        if self.variable[f] == _LEAF:
            return (f,)
        if f not in self._few:
            low, high = self.few_leaves(self.low[f]), self.few_leaves(self.high[f])
            found = tuple(sorted({*low, *high})) if low and high else None
            self._few[f] = found if found and len(found) <= _FEW else None
        return self._few[f]

    def evaluate(self, f: int, holds: Callable[[int], bool]) -> int:
        """The leaf that these values of the variables lead to."""
        while self.variable[f] != _LEAF:
            f = self.high[f] if holds(self.variable[f]) else self.low[f]
        return f
