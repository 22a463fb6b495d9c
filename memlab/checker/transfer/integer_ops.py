"""The results of the integer ops that decide branches and ownership. Any other op gives unknowns."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce

from memlab.checker.domain.abstract_heap import POINTER
from memlab.checker.domain.pointer_equality import same
from memlab.checker.domain.state import AbstractState
from memlab.checker.structure.branch_operands import IN_SET
from memlab.checker.symbolic.decision_diagrams import FALSE, TRUE
from memlab.checker.symbolic.terms import OPERATIONS, wrap
from memlab.checker.transfer import float_tests
from memlab.ir import Op, attributes
from memlab.ir.affine import affine_map
from memlab.semantics.dialects import predicate_of
from memlab.semantics.predicates import Predicate

# Takes an op with one integer result, and gives None if it cannot do better than an unknown.
Rule = Callable[[AbstractState, Op], int | None]


def _numbers(state: AbstractState, op: Op) -> list[int] | None:
    """The operands, unless one of them is an address."""
    nodes = [state.frame.values[value] for value in op.operands]
    return None if any(state.d.marks[node] & POINTER for node in nodes) else nodes


def _constant(state: AbstractState, op: Op) -> int | None:
    bits, text = op.results[0].type.integer_bits, op.attr("value", lifted=True)
    try:
        number = attributes.integer(text or "")
    except ValueError:
        return None
    return state.d.leaf(number & 1 if bits == 1 else wrap(number, bits))


def _binary(name: str, state: AbstractState, op: Op) -> int | None:
    d, bits, nodes = state.d, op.results[0].type.integer_bits, _numbers(state, op)
    if nodes and bits == 1:
        logic = {"and": d.both, "mul": d.both, "or": d.either, "xor": d.differ, "add": d.differ}.get(name)
        return logic and logic(*nodes)
    return state.integers.apply(name, bits, *nodes) if nodes else None


def _compare(state: AbstractState, op: Op) -> int | None:
    d, bits, predicate = state.d, op.operands[0].type.integer_bits, predicate_of(op)
    assert predicate
    a, b = (state.frame.values[value] for value in op.operands)
    has_address = (d.marks[a] | d.marks[b]) & POINTER
    if predicate in (Predicate.EQ, Predicate.NE):
        if bits == 1:
            equal = d.negate(d.differ(a, b))
        elif has_address:
            equal = same(state, a, b, by_address=True)
        else:
            equal = state.integers.apply("eq", bits, a, b)
        return equal if predicate is Predicate.EQ else d.negate(equal)
    if bits == 1 or has_address:
        return None
    a, b = (b, a) if predicate.relation in (">", "<=") else (a, b)
    less = state.integers.apply("slt" if predicate.reading == "signed" else "ult", bits, a, b)
    return less if predicate.relation in ("<", ">") else d.negate(less)


def _compare_floats(state: AbstractState, op: Op) -> int | None:
    """Where floats are not followed, a test that its block has made before has the same answer."""
    if state.facts.follows_data and (holds := float_tests.compare(state, op)) is not None:
        return holds
    if op not in state.facts.repeated_tests:
        return None
    earlier, is_opposite = state.facts.repeated_tests[op]
    answer = state.condition(earlier)
    return state.d.negate(answer) if is_opposite else answer


def _resize(name: str, state: AbstractState, op: Op) -> int | None:
    d, apply = state.d, state.integers.apply
    before, after = op.operands[0].type.integer_bits, op.results[0].type.integer_bits
    node = state.frame.values[op.operands[0]]
    if before == after:
        return node
    if d.marks[node] & POINTER:
        return None
    if before == 1:
        return d.ite(state.condition(op.operands[0]), d.leaf(-1 if name == "signed" else 1), FALSE)
    if after == 1:
        return apply("eq", before, apply("and", before, node, TRUE), TRUE)
    return apply(name, before, node, d.leaf(after))


def _affine(name: str, state: AbstractState, op: Op) -> int | None:
    nodes = _numbers(state, op)
    if nodes is None:
        return None
    return reduce(partial(state.integers.apply, name, 64), state.integers.affine(op.attr("map") or "", nodes))


def _in_set(state: AbstractState, op: Op) -> int | None:
    d, apply, text, nodes = state.d, state.integers.apply, op.attr("map") or "", _numbers(state, op)
    if nodes is None:
        return None
    sides = zip(state.integers.affine(text, nodes), affine_map(text).equalities)
    tests = [
        apply("eq", 64, x, FALSE) if equal else d.negate(apply("slt", 64, x, FALSE)) for x, equal in sides
    ]
    return reduce(d.both, tests, TRUE)


def _dim(state: AbstractState, op: Op) -> int | None:
    axis = state.d.value.get(state.frame.values[op.operands[1]])
    return state.size(op.operands[0], axis) if isinstance(axis, int) else None


RULES: dict[str, Rule] = {
    **{f"arith.{name}i": partial(_binary, name) for name in OPERATIONS},
    **{f"index.{name}": partial(_binary, name) for name in OPERATIONS},
    **dict.fromkeys(("arith.constant", "index.constant", "index.bool.constant"), _constant),
    **dict.fromkeys(("arith.cmpi", "index.cmp"), _compare),
    **dict.fromkeys(
        ("arith.index_cast", "arith.extsi", "arith.trunci", "index.casts"), partial(_resize, "signed")
    ),
    **dict.fromkeys(("arith.index_castui", "arith.extui", "index.castu"), partial(_resize, "unsigned")),
    **dict.fromkeys(("affine.apply", "affine.min"), partial(_affine, "mins")),
    "affine.max": partial(_affine, "maxs"),
    "arith.cmpf": _compare_floats,
    IN_SET: _in_set,
    "memref.dim": _dim,
}
