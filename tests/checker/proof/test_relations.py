"""Relations over diagrams must behave as the sets of pairs that they stand for."""

from functools import reduce
from itertools import product

from hypothesis import given
from hypothesis import strategies as st

from memlab.checker.proof.boundary_encoding import AFTER, BEFORE, NEXT, BitField
from memlab.checker.proof.relations import eventually, relate, solve, successors
from memlab.checker.symbolic.decision_diagrams import TRUE, Diagrams

STATES = range(8)
FIELD, CHOICE = BitField(0, len(STATES)), BitField(1, 2)
states = st.sampled_from(STATES)
relations = st.sets(st.tuples(states, states))
# The next state for each state, under each of two choices.
tables = st.lists(st.lists(states, min_size=8, max_size=8), min_size=2, max_size=2)


def diagrams():
    d = Diagrams()
    d.fuel = 10**6
    return d


def bits(moment, state):
    return {variable: bool(state >> i & 1) for i, variable in enumerate(FIELD.variables(moment))}


def of_assignments(d, assignments):
    def point(assignment):
        return reduce(d.both, (d.node(v, int(not bit), int(bit)) for v, bit in assignment.items()), TRUE)

    return d.any(map(point, assignments))


def of_set(d, members):
    return of_assignments(d, (bits(BEFORE, state) for state in members))


def of_pairs(d, pairs, moment):
    return of_assignments(d, (bits(BEFORE, a) | bits(moment, b) for a, b in pairs))


@given(tables, st.sets(states))
def test_a_step_with_a_hidden_choice_relates_each_state_to_both_successors(table, start):
    d = diagrams()
    following = CHOICE.read(d, [FIELD.read(d, [d.leaf(state) for state in row]) for row in table])
    step, hidden = FIELD.to_bits(d, NEXT, following), CHOICE.variables(BEFORE)
    pairs = {(state, row[state]) for row in table for state in start}
    assert relate(d, of_set(d, start), step, hidden) == of_pairs(d, pairs, NEXT)
    assert successors(d, of_set(d, start), step, hidden) == of_set(d, {b for _, b in pairs})


@given(relations, relations)
def test_a_loop_is_the_closure_of_its_step_composed_with_its_exit(step, leave):
    d, expected = diagrams(), set(leave)
    for _ in STATES:
        expected |= {(a, c) for a, b in step for middle, c in expected if middle == b}
    found = eventually(d, of_pairs(d, step, NEXT), tuple(FIELD.variables(BEFORE)), of_pairs(d, leave, AFTER))
    assert found == of_pairs(d, expected, AFTER)


@given(relations)
def test_the_solved_functions_reach_just_the_pairs_of_the_relation(pairs):
    d = diagrams()
    solvable, functions = solve(d, of_pairs(d, pairs, AFTER), FIELD.variables(AFTER))
    domain = {a for a, _ in pairs}
    assert solvable == of_set(d, domain)
    reached = set()
    for state, choice in product(domain, STATES):
        holds = (bits(BEFORE, state) | bits(NEXT, choice)).__getitem__
        outputs = [d.evaluate(functions[variable], holds) for variable in FIELD.variables(AFTER)]
        reached.add((state, sum(bit << i for i, bit in enumerate(outputs))))
    assert reached == pairs
