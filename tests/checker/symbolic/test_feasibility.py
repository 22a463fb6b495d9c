from itertools import product

from hypothesis import given, settings
from hypothesis import strategies as st

from memlab.checker.symbolic.decision_diagrams import TRUE, Diagrams
from memlab.checker.symbolic.feasibility import feasible
from memlab.checker.symbolic.integers import Integers
from memlab.checker.symbolic.terms import COMPARISONS, OPERATIONS, RESIZES, value_of

BITS = 4
NUMBERS = range(-8, 8)
DIVISIONS = [name for name in OPERATIONS if any(part in name for part in ("div", "rem", "mod"))]
TOTAL = ["add", "sub", "mul", "and", "or", "xor", "mins", "maxs", "minu", "maxu"]
steps = st.one_of(
    st.tuples(st.sampled_from(TOTAL), st.one_of(st.none(), st.sampled_from(NUMBERS))),
    st.tuples(st.sampled_from(DIVISIONS), st.integers(1, 7)),
    st.tuples(st.sampled_from(RESIZES), st.sampled_from([2, 6])),
)
tests = st.tuples(steps, st.sampled_from(COMPARISONS), st.one_of(st.none(), st.sampled_from(NUMBERS)))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(tests, min_size=2, max_size=4, unique=True))
def test_the_feasible_outcomes_are_those_of_some_numbers(drawn):
    d = Diagrams()
    d.fuel = 10**6
    integers = Integers(d)
    x, y = integers.unknown(BITS), integers.unknown(BITS)
    for (name, operand), comparison, bound in drawn:
        side = integers.apply(name, BITS, x, y if operand is None else d.leaf(operand))
        if name in RESIZES:
            side = integers.apply(name, operand, side, d.leaf(BITS))
        integers.apply(comparison, BITS, side, y if bound is None else d.leaf(bound))
    terms = integers.meaning
    met = {
        tuple(value_of(term, {d.value[x]: a, d.value[y]: b}) for term in terms.values())
        for a, b in product(NUMBERS, NUMBERS)
    }
    condition = feasible(integers, terms)
    rows = product((0, 1), repeat=len(terms))
    allowed = {row for row in rows if d.evaluate(condition, row.__getitem__) == TRUE}
    assert allowed == met if len(terms) > 1 else allowed >= met
