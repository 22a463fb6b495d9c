"""Each operation on diagrams must agree with the same operation on truth tables."""

from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memlab.checker.symbolic.decision_diagrams import EITHER, FALSE, TRUE, Diagrams, Exhausted

VARIABLES = 4
ROWS = list(product((False, True), repeat=VARIABLES))
POINTER_MARK = 2


def tables(values):
    return st.lists(st.sampled_from(values), min_size=len(ROWS), max_size=len(ROWS))


conditions = tables([0, 1])
variable_sets = st.sets(st.integers(0, VARIABLES - 1))


def diagrams():
    d = Diagrams()
    d.fuel = 1_000_000
    return d


def build(d, table, marks=0):
    level = [d.leaf(value, marks) for value in table]
    for variable in reversed(range(VARIABLES)):
        level = [d.ite(d.node(variable), high, low) for low, high in zip(level[::2], level[1::2])]
    return level[0]


def table_of(d, f):
    return [d.value[d.evaluate(f, row.__getitem__)] for row in ROWS]


@given(conditions, conditions)
def test_connectives_and_equal_functions_are_one_node(a, b):
    d = diagrams()
    f, g = build(d, a), build(d, b)
    assert d.both(f, g) == build(d, [x & y for x, y in zip(a, b)])
    assert d.either(f, g) == build(d, [x | y for x, y in zip(a, b)])
    assert d.differ(f, g) == build(d, [x ^ y for x, y in zip(a, b)])
    assert d.negate(f) == build(d, [1 - x for x in a])
    assert d.implies(f, g) == all(x <= y for x, y in zip(a, b))


@pytest.mark.parametrize(("a", "b"), list(product((FALSE, TRUE, EITHER), repeat=2)))
def test_either_stands_for_both_truth_values(a, b):
    d, meaning = diagrams(), {FALSE: {0}, TRUE: {1}, EITHER: {0, 1}}
    for connective, on_bits in ((d.both, int.__and__), (d.either, int.__or__), (d.differ, int.__xor__)):
        assert meaning[connective(a, b)] == {on_bits(x, y) for x in meaning[a] for y in meaning[b]}


@given(conditions, tables("pqr"), tables("qrs"))
def test_pick_means_the_same_as_ite(condition, a, b):
    d = diagrams()
    picked = d.pick(build(d, condition), build(d, a, POINTER_MARK), build(d, b, POINTER_MARK))
    expected = [x if c else y for c, x, y in zip(condition, a, b)]
    for value in "pqrs":
        assert table_of(d, d.among(picked, (value,))) == [x == value for x in expected]


@given(tables("pqr"), conditions)
def test_restrict_changes_nothing_where_it_matters(a, care):
    d = diagrams()
    restricted = table_of(d, d.restrict(build(d, a), build(d, care)))
    assert all(new == old for new, old, matters in zip(restricted, a, care) if matters)


@given(conditions, variable_sets)
def test_exists(a, variables):
    d, kept = diagrams(), [v for v in range(VARIABLES) if v not in variables]
    satisfied = {tuple(row[v] for v in kept) for row, holds in zip(ROWS, a) if holds}
    assert table_of(d, d.exists(build(d, a), variables)) == [
        tuple(r[v] for v in kept) in satisfied for r in ROWS
    ]


@given(conditions, st.dictionaries(st.integers(0, VARIABLES - 1), conditions))
def test_compose(a, replaced):
    d = diagrams()
    composed = d.compose(build(d, a), {variable: build(d, table) for variable, table in replaced.items()})
    inner = [
        tuple(replaced[v][i] if v in replaced else x for v, x in enumerate(row)) for i, row in enumerate(ROWS)
    ]
    assert table_of(d, composed) == [a[ROWS.index(row)] for row in inner]


def test_work_is_limited():
    d = diagrams()
    d.fuel = 3
    with pytest.raises(Exhausted):
        build(d, [sum(row) % 2 for row in ROWS])
