"""The values that several diagrams can have together, as some of their variables vary."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import partial

from memlab.checker.symbolic.decision_diagrams import Diagrams

Row = tuple[int, ...]


def combinations(d: Diagrams, roots: Sequence[int], hidden: Collection[int]) -> list[Row]:
    """Rows of diagrams, one for each root, in which the hidden variables do not occur.

    Whatever the other variables are, the rows give just the combinations that the roots can.
    """
    sets = _row_sets(d, tuple(roots), hidden, {})
    known: dict[int, list[Row]] = d.table("rows")
    if sets not in known:
        ordered: dict[frozenset[Row], list[Row]] = {
            d.value[leaf]: sorted(d.value[leaf]) for leaf in d.leaves(sets)
        }

        def cell(row: int, column: int, rows: frozenset[Row]) -> int:
            return ordered[rows][min(row, len(rows) - 1)][column]

        known[sets] = [
            tuple([d.map(None, partial(cell, row, column), sets) for column in range(len(roots))])
            for row in range(max(map(len, ordered)))
        ]
    return known[sets]


def _row_sets(d: Diagrams, nodes: Row, hidden: Collection[int], known: dict[Row, int]) -> int:
    """A diagram whose leaves are sets of rows of leaves."""
    result = known.get(nodes)
    if result is None:
        d.spend(1)
        variable = d.variable
        top = max(map(variable.__getitem__, nodes))
        if top < 0:
            result = d.leaf(frozenset([nodes]))
        else:
            clear, set_ = list(nodes), list(nodes)
            for i, node in enumerate(nodes):
                if variable[node] == top:
                    clear[i], set_[i] = d.low[node], d.high[node]
            low, high = _row_sets(d, tuple(clear), hidden, known), _row_sets(d, tuple(set_), hidden, known)
            if top in hidden:
                result = d.combine("union", lambda f, g: d.leaf(d.value[f] | d.value[g]), low, high)
            else:
                result = d.node(top, low, high)
        known[nodes] = result
    return result
