"""Keeps diagrams small in long functions, by replacing their history with the set of states it allows.

Each loop, call and branch adds variables, so the diagrams of a buffer that passes through many of them
record its whole history. Here a few new variables take their place, and range over the same combinations
of values. Every run is still some assignment, whichever diagrams are rewritten: one that is left out loses
only its correlation with the others.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple

from memlab.checker.domain.abstract_heap import INCOMING, LOCAL, POINTER, Pool, owned_in
from memlab.checker.domain.alarms import AlarmGroup
from memlab.checker.domain.state import AbstractState
from memlab.checker.proof.boundary_encoding import decode_pointer, encode_pointer
from memlab.checker.proof.live_diagrams import LiveDiagrams
from memlab.checker.structure.control_graph import Items
from memlab.checker.structure.statuses import ABSENT
from memlab.checker.symbolic.decision_diagrams import FALSE, TRUE, Exhausted
from memlab.checker.symbolic.joint_values import combinations
from memlab.checker.transfer.joins import Pending
from memlab.ir import Op, Value
from memlab.ir.graphs import components

# The work before the first compaction, which leaves short functions exact, and between later ones.
FIRST_PAUSE, PAUSE = 20_000, 1000
# A cluster is compacted if it has this many more variables than diagrams.
SURPLUS = 4
# Its states are listed one by one, and there can be exponentially many.
_MOST_DIAGRAMS = 16
_WORK, _WORK_PER_NODE = 100_000, 50
# The comparisons of parameters that stay, since callers and witnesses go by them.
_TESTS_KEPT = 2


class _Cluster(NamedTuple):
    """Diagrams and pools that depend on one another, through these variables of their history."""

    nodes: list[int]
    pools: list[Pool]
    variables: list[int]


class Compactor:
    """Compacts the state in one run of `items`. Call `before` for each op once the fuel is below `due`."""

    def __init__(
        self, state: AbstractState, items: Items, pending: Pending, lasting: Sequence[Value]
    ) -> None:
        self._state, self._items, self._pending, self._lasting = state, items, pending, lasting
        self._planned = self._failures = 0
        self.due = state.d.fuel - FIRST_PAUSE

    @cached_property
    def _liveness(self) -> LiveDiagrams:
        return LiveDiagrams(self._state, self._items, self._pending, self._lasting)

    def before(self, op: Op) -> bool:
        """Compact the live diagrams if this op is a good place for it. Return whether any changed."""
        liveness = self._liveness
        now = liveness.position.get(op)
        if now is None:
            return False
        self._planned = self._planned or liveness.fewest_live(now)
        if now < self._planned:
            return False
        self._planned = 0
        liveness.advance(now)
        nodes: dict[int, int] = {}
        liveness.rewrite(lambda node: nodes.setdefault(node, node))
        replaced = self._replacements(list(nodes))
        liveness.rewrite(lambda node: replaced.get(node, node))
        return bool(replaced)

    def _replacements(self, nodes: list[int]) -> dict[int, int]:
        """The compact form of each diagram that has one. A failure delays the next attempt."""
        state, d, start = self._state, self._state.d, self._state.d.fuel
        d.spend(len(nodes))
        flags = [node for node in nodes if max(d.low[node], d.high[node]) <= TRUE]
        kept = d.support(*self._liveness.paths(), *flags)
        clusters = _clusters(state, nodes, kept)
        size, wasted = start - d.fuel, 0
        replaced: dict[int, int] = {}
        for cluster in clusters:
            if len(cluster.nodes) <= min(len(cluster.variables) - SURPLUS, _MOST_DIAGRAMS):
                before = d.fuel
                try:
                    with d.at_most(_WORK + _WORK_PER_NODE * size):
                        replaced |= _compact(state, cluster, kept)
                except Exhausted:
                    wasted += before - d.fuel
        d.tidy(size)
        self.due = d.fuel - PAUSE - 4 * (len(nodes) if replaced else size) - wasted * self._failures**2
        self._failures = self._failures + 1 if wasted else 0
        return replaced


def _history(state: AbstractState, roots: Sequence[int], kept: Collection[int]) -> list[int]:
    """The variables of the roots that compaction may replace."""
    first = state.integers.first_variable
    return sorted(v for v in state.d.support(*roots) if v >= first and v not in kept)


def _clusters(state: AbstractState, nodes: list[int], kept: Collection[int]) -> list[_Cluster]:
    d, heap = state.d, state.heap
    # The vertices are diagrams, pools, and variables as their complements.
    links: dict[int | Pool, list[int | Pool]] = {}

    def link(member: int | Pool, roots: Sequence[int], pools: Sequence[Pool] = ()) -> None:
        others: list[int | Pool] = [*pools, *(~variable for variable in _history(state, roots, kept))]
        links.setdefault(member, []).extend(others)
        for other in others:
            links.setdefault(other, []).append(member)

    all_shares = heap.all_shares(nodes)
    for node, shares in zip(nodes, all_shares):
        sort = encode_pointer(state, node, FALSE) if d.marks[node] & POINTER else node
        link(node, [sort, *shares.values()], [pool for pool in shares if pool is not heap.incoming])
    for pool in dict.fromkeys([heap.incoming, *(pool for shares in all_shares for pool in shares)]):
        link(pool, [pool.status])
    return [
        _Cluster(
            sorted(v for v in group if isinstance(v, int) and v >= 0),
            [v for v in group if isinstance(v, Pool)],
            [~v for v in group if isinstance(v, int) and v < 0],
        )
        for group in components(links, links.__getitem__)
    ]


def _compact(state: AbstractState, cluster: _Cluster, kept: Collection[int]) -> dict[int, int]:
    """Give the pools new statuses, and return the new form of each diagram. One local pool is left."""
    d, heap = state.d, state.heap
    local = [pool for pool in cluster.pools if pool is not heap.incoming] or [Pool(d.leaf(ABSENT), FALSE)]
    own = heap.merge(local) if len(local) > 1 else local[0]
    pools = [own, *(pool for pool in cluster.pools if pool is heap.incoming)]
    is_present = d.negate(d.among(own.status, (ABSENT,)))
    codes: dict[int, tuple[int, int]] = {}
    for pointer in (node for node in cluster.nodes if d.marks[node] & POINTER):
        shares = heap.shares(pointer)
        is_incoming = shares.get(heap.incoming, FALSE)
        is_followed = d.either(is_incoming, d.both(shares.get(own, FALSE), is_present))
        codes[pointer] = encode_pointer(state, pointer, is_followed), is_incoming
    roots = [root for node in cluster.nodes for root in codes.get(node, (node,))]
    renewed = _renewed(state, list(dict.fromkeys([*(pool.status for pool in pools), *roots])), kept)

    found = {node: renewed[node] for node in cluster.nodes if node not in codes}
    for pointer, (code, is_incoming) in codes.items():
        followed = d.pick(
            renewed[is_incoming], heap.pointer(INCOMING, heap.incoming), heap.pointer(LOCAL, own)
        )
        found[pointer] = decode_pointer(state, renewed[code], followed)
    origins = d.leaves(d.ite(owned_in(d, own.status), own.origin, FALSE))
    own.origin = d.leaf(AlarmGroup(d.value[leaf] for leaf in origins if leaf != FALSE))
    for pool in pools:
        pool.status = renewed[pool.status]
    return found


def _renewed(state: AbstractState, roots: list[int], kept: Collection[int]) -> dict[int, int]:
    """The roots over new variables, which pick one of the combinations that their history allows."""
    d, integers = state.d, state.integers
    history = _history(state, roots, kept)
    tests = [variable for variable in history if (term := integers.meaning.get(variable)) and term.outer]
    rows = combinations(d, roots, set(history).difference(tests[:_TESTS_KEPT]))
    bits = integers.bits(len(rows))
    return {root: d.tree(bits, column) for root, column in zip(roots, zip(*rows))}
