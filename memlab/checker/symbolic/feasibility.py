"""Which outcomes several comparisons can have together. A diagram by itself takes them to be independent."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from memlab.checker.symbolic.decision_diagrams import FALSE, TRUE, Diagrams
from memlab.checker.symbolic.integers import Integers
from memlab.checker.symbolic.terms import Term
from memlab.ir.graphs import DisjointSets

_MOST_OUTCOMES = 1500
_LARGE_GROUP, _FEW_UNKNOWNS = 16, 3
# What one answer of the solver costs, in steps of a diagram.
_WORK_PER_OUTCOME = 300


def feasible(integers: Integers, variables: Iterable[int], assumed: Collection[int] = ()) -> int:
    """A condition on these variables that holds in every run in which the `assumed` ones are true."""
    from memlab.checker.symbolic.solver import outcomes

    d, meaning, result = integers.diagrams, integers.meaning, TRUE
    comparisons = sorted(v for v in {*variables, *assumed} if v in meaning and meaning[v].operands)
    for group in _groups({variable: meaning[variable].unknowns() for variable in comparisons}):
        asked = [variable for variable in group if variable not in assumed]
        if len(group) < 2 or not asked:
            continue
        terms, given = [meaning[v] for v in asked], [meaning[v] for v in group if v in assumed]
        known: dict[object, list[int] | None] = d.table("outcomes")
        if (key := (len(terms), _shape([*terms, *given]))) not in known:
            most = min(_MOST_OUTCOMES, d.fuel // _WORK_PER_OUTCOME + 1)
            found = outcomes(integers, terms, given, most)
            d.spend(_WORK_PER_OUTCOME * (most if found is None else len(found)))
            known[key] = found
        if (found := known[key]) is not None:
            result = d.both(result, _one_of(d, asked, found))
    return d.both(result, d.negate(d.any([d.node(variable, TRUE, FALSE) for variable in assumed])))


def _groups(unknowns: dict[int, list[Term]]) -> list[list[int]]:
    """Comparisons that share local unknowns, each group with all the others of its unknowns.

    Parameters link no groups, or the outcomes of all the loops that share a bound would multiply.
    """
    sets = DisjointSets()
    leading = {v: [u for u in found if not u.outer] or found for v, found in unknowns.items()}
    for first, *rest in leading.values():
        for unknown in rest:
            sets.unite(first, unknown)
    groups: dict[Term, list[int]] = {}
    for variable, found in leading.items():
        groups.setdefault(sets.find(found[0]), []).append(variable)
    parts = [part for group in groups.values() for part in _split(group, leading)]
    mentioned = [{unknown for variable in part for unknown in unknowns[variable]} for part in parts]
    return [[v for v in unknowns if within.issuperset(unknowns[v])] for within in mentioned]


def _split(group: list[int], leading: dict[int, list[Term]]) -> list[list[int]]:
    """A large group is taken one unknown at a time, but for the unknowns that link many others."""
    members = dict.fromkeys(unknown for variable in group for unknown in leading[variable])
    if len(group) <= _LARGE_GROUP or len(members) <= _FEW_UNKNOWNS:
        return [group]
    parts = [[variable for variable in group if unknown in leading[variable]] for unknown in members]
    return [part for part in parts if len({u for v in part for u in leading[v]}) <= _FEW_UNKNOWNS]


def _shape(terms: Sequence[Term]) -> tuple[object, ...]:
    """Equal for lists of terms that differ only in the names of their unknowns."""
    number = {part: i for i, part in enumerate(dict.fromkeys(p for term in terms for p in term.parts()))}
    rows = [
        (part.name, part.bits, part.is_size, *((number[x],) if x in number else x for x in part.operands))
        for part in number
    ]
    return (*rows, *map(number.get, terms))


def _one_of(d: Diagrams, variables: Sequence[int], rows: Sequence[int]) -> int:
    """Where the variables, in rising order, are the bits of one of the rows, lowest bit first."""
    if not rows or not variables:
        return TRUE if rows else FALSE
    *rest, top = variables
    low, high = ([row for row in rows if row >> len(rest) & 1 == bit] for bit in (0, 1))
    return d.node(top, _one_of(d, rest, low), _one_of(d, rest, high))
