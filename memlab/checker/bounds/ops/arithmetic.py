"""The terms of integer ops, on scalars and on the lanes of vectors. Any other op gives an unknown."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from memlab.checker.bounds.paths import Path
from memlab.checker.bounds.state import State
from memlab.checker.bounds.terms import (
    Formula,
    Term,
    all_of,
    at_most,
    choice,
    equal,
    less,
    low,
    maximum,
    minimum,
    quotient,
    signed_range,
    symbol,
    wrapped,
)
from memlab.checker.bounds.values import (
    Lanes,
    Shape,
    either,
    element_bytes,
    unknown_number,
)
from memlab.ir import Op, Value
from memlab.ir.affine import affine_map, evaluate
from memlab.semantics.dialects import predicate_of
from memlab.semantics.geometry import mixed

MOST_VECTOR_SCALE = 16
_RELATIONS: dict[str, Callable[[Term, Term], Formula]] = {
    "==": equal,
    "!=": lambda a, b: ~equal(a, b),
    "<": less,
    "<=": at_most,
    ">": lambda a, b: less(b, a),
    ">=": lambda a, b: at_most(b, a),
}


class Machine:
    """Arithmetic on integers of one width, as a processor does it."""

    def __init__(self, state: State, bits: int) -> None:
        self.state, self.bits = state, bits

    def signed(self, a: Term) -> Term:
        return self.state.wrap(a, self.bits)

    def unsigned(self, a: Term) -> Term:
        a = self.signed(a)
        return self.state.choose(at_most(0, a), a, a + (1 << self.bits))

    def any(self) -> Term:
        return symbol(*signed_range(self.bits))

    def floor(self, a: Term, b: Term) -> Term:
        """Division of numbers that are already signed or unsigned. By zero, it may give anything."""
        if low(b) > 0:
            return quotient(a, b)
        negative = self.state.choose(less(b, 0), quotient(-a, -b), self.any())
        return self.state.choose(less(0, b), quotient(a, b), negative)

    def truncated(self, a: Term, b: Term) -> Term:
        a, b = self.signed(a), self.signed(b)
        same_sign = (at_most(0, a) & at_most(0, b)) | (less(a, 0) & less(b, 0))
        return self.state.choose(same_sign, self.floor(a, b), -self.floor(-a, b))

    def power(self, exponent: Term) -> int | None:
        return 1 << exponent if isinstance(exponent, int) and 0 <= exponent < self.bits else None

    def shifted_left(self, a: Term, b: Term) -> Term | None:
        return a * factor if (factor := self.power(b)) else None

    def shifted_right(self, a: Term, b: Term) -> Term | None:
        return quotient(a, divisor) if (divisor := self.power(b)) else None

    def masked(self, a: Term, b: Term) -> Term | None:
        a, b = (b, a) if isinstance(a, int) else (a, b)
        if not isinstance(b, int):
            return None
        b = low(self.signed(b))
        if isinstance(a, int):
            return a & b
        if b >= 0:
            return a - quotient(a, b + 1) * (b + 1) if b & (b + 1) == 0 else symbol(0, b)
        return quotient(a, -b) * -b if -b & (-b - 1) == 0 else None

    def bitwise(self, a: Term, b: Term, sign: int) -> Term | None:
        """`or` is the sum less the common bits, and `xor` the sum less twice those."""
        common = self.masked(a, b)
        return None if common is None else a + b - common * sign


_BINARY: dict[str, Callable[[Machine, Term, Term], Term | None]] = {
    "addi add": lambda m, a, b: a + b,
    "subi sub": lambda m, a, b: a - b,
    "muli mul": lambda m, a, b: a * b,
    "divsi divs": Machine.truncated,
    "remsi rems": lambda m, a, b: m.signed(a) - m.truncated(a, b) * m.signed(b),
    "divui divu": lambda m, a, b: m.floor(m.unsigned(a), m.unsigned(b)),
    "remui remu": lambda m, a, b: (x := m.unsigned(a)) - m.floor(x, y := m.unsigned(b)) * y,
    "floordivsi floordivs": lambda m, a, b: m.floor(m.signed(a), m.signed(b)),
    "ceildivsi ceildivs": lambda m, a, b: -m.floor(-m.signed(a), m.signed(b)),
    "ceildivui ceildivu": lambda m, a, b: -m.floor(-m.unsigned(a), m.unsigned(b)),
    "minsi mins": lambda m, a, b: minimum(m.signed(a), m.signed(b)),
    "maxsi maxs": lambda m, a, b: maximum(m.signed(a), m.signed(b)),
    "minui minu": lambda m, a, b: minimum(m.unsigned(a), m.unsigned(b)),
    "maxui maxu": lambda m, a, b: maximum(m.unsigned(a), m.unsigned(b)),
    "shli shl": Machine.shifted_left,
    "shrsi shrs": lambda m, a, b: m.shifted_right(m.signed(a), b),
    "shrui shru": lambda m, a, b: m.shifted_right(m.unsigned(a), b),
    "andi and": Machine.masked,
    "ori or": lambda m, a, b: m.bitwise(a, b, 1),
    "xori xor": lambda m, a, b: m.bitwise(a, b, 2),
}
_ON_FLAGS: dict[str, Callable[[Formula, Formula], Formula]] = {
    "andi and": operator.and_,
    "ori or": operator.or_,
    "xori xor": lambda a, b: (a & ~b) | (~a & b),
}
_SIGN_EXTENDING, _ZERO_EXTENDING = "index_cast casts extsi trunci", "index_castui castu extui"


def _by_op_name(table: dict[str, Any]) -> dict[str, Any]:
    dialects = ("arith", "index")
    return {
        f"{d}.{name}": entry for names, entry in table.items() for name in names.split() for d in dialects
    }


_BINARY, _ON_FLAGS = _by_op_name(_BINARY), _by_op_name(_ON_FLAGS)
_CASTS = _by_op_name({_SIGN_EXTENDING: Machine.signed, _ZERO_EXTENDING: Machine.unsigned})
_UNSIGNED = _by_op_name({"divui divu remui remu ceildivui ceildivu minui minu maxui maxu shrui shru": None})
_SELECTS = ("arith.select", "llvm.select")


def _as_term(known: Any) -> Any:
    return choice(known, -1, 0) if isinstance(known, Formula) else known


def _scalar(state: State, op: Op, operands: Sequence[Any]) -> Any:
    bits = op.results[0].type.element.integer_bits
    machine = Machine(state, op.operands[-1].type.element.integer_bits)
    if op.name in _SELECTS:
        return either(operands[0], operands[1], operands[2], state.choose)
    if bits == 1 and op.name in _ON_FLAGS:
        return _ON_FLAGS[op.name](*operands)
    terms = [_as_term(operand) for operand in operands]
    if op.name in _CASTS:
        found = terms[0] if bits <= machine.bits else _CASTS[op.name](machine, terms[0])
    elif op.name in _BINARY:
        found = _BINARY[op.name](machine, *terms)
    else:
        return _comparison(machine, op, *terms)
    if found is None:
        return None
    if bits == 64 and (machine.bits > 64 or op.name in _UNSIGNED):
        found = state.wrap(found)  # or a size made of it would seem to overflow, which is assumed away
    return (
        less(state.wrap(found, 1), 0) if bits == 1 else wrapped(found, bits) if type(found) is int else found
    )


def _comparison(machine: Machine, op: Op, a: Term, b: Term) -> Formula | None:
    predicate = predicate_of(op)
    if predicate is None:
        return None
    a, b, holds = machine.signed(a), machine.signed(b), _RELATIONS[predicate.relation]
    if predicate.reading != "unsigned":
        return holds(a, b)
    if predicate.relation in (">", ">="):
        a, b, holds = b, a, _RELATIONS[predicate.swapped.relation]
    if low(b) >= 0:
        return at_most(0, a) & holds(a, b)
    return holds(machine.unsigned(a), machine.unsigned(b))


def _elementwise(state: State, op: Op) -> None:
    result = op.results[0]
    if result.type.is_buffer and op.name in _SELECTS:
        state.set(result, _scalar(state, op, [state.get(value) for value in op.operands]))
    elif result.type.is_tensor:
        same_shape(state, op)
    elif result.type.is_memref and (shape := state.shape(op.operands[0])):
        state.require(
            op, at_most(element_bytes(result.type), element_bytes(op.operands[0].type)), op.operands[0]
        )
        state.set(result, shape._replace(contents=None))
    elif any(value.type.is_buffer for value in (result, *op.operands)):
        return
    elif result.type.element.is_integer and all(v.type.element.is_integer for v in op.operands):
        operands = [state.get(value) for value in op.operands]
        if not result.type.is_vector:
            state.set(result, _scalar(state, op, operands))
        else:
            state.set(result, _lanewise(state, op, operands))


def _lanewise(state: State, op: Op, operands: Sequence[Any]) -> Lanes:
    """A lane is worked out when it is asked for. Its term rests on the facts of the path at that time."""
    known: dict[tuple[Term, ...], tuple[Path, Any]] = {}

    def lanes(lane: tuple[Term, ...]) -> Any:
        path, found = known.get(lane, (None, None))
        if path is None or state.path.common_ancestor(path) is not path:
            found = _scalar(state, op, [each(lane) if callable(each) else each for each in operands])
            found = unknown_number(op.results[0].type.element) if found is None else found
            known[lane] = state.path, found
        return found

    return lanes


def same_shape(state: State, op: Op) -> None:
    """An elementwise op on tensors, or a choice between two tensors."""
    result, given = op.results[0], [v for v in op.operands if v.type.is_tensor]
    shapes = [shape for value in given if (shape := state.shape(value))]
    if op.name in _SELECTS and not op.operands[0].type.is_tensor:
        state.set(result, either(*map(state.get, op.operands)))
    elif shapes and result.type.is_tensor:
        agree = (equal(a, b) for other in shapes[1:] for a, b in zip(shapes[0].sizes, other.sizes))
        if shapes[1:]:
            state.require(op, all_of(agree), given[-1])
        state.set(result, Shape(shapes[0].sizes))


def affine_operators(state: State) -> dict[str, Callable[[Term, Term], Term]]:
    machine = Machine(state, 64)
    return {
        "+": operator.add,
        "*": operator.mul,
        "floordiv": lambda a, b: _affine_quotient(machine, machine.signed(a), b),
        "ceildiv": lambda a, b: -_affine_quotient(machine, -machine.signed(a), b),
        "mod": lambda a, b: (x := machine.signed(a)) - _affine_quotient(machine, x, b) * b,
    }


def affine_results(state: State, text: str, operands: Sequence[Any]) -> list[Term]:
    """The results of an affine map, whose operands are values or terms."""
    terms = [state.raw(operand) if isinstance(operand, Value) else operand for operand in operands]
    return [evaluate(result, terms, affine_operators(state)) for result in affine_map(text).results]


def _affine_quotient(machine: Machine, a: Term, b: Term) -> Term:
    """It is defined for positive divisors only."""
    b = machine.signed(b)
    return quotient(a, b) if low(b) > 0 else machine.state.choose(less(0, b), quotient(a, b), machine.any())


def _affine(pick: Callable[[Term, Term], Term] | None) -> Callable[[State, Op], None]:
    def run(state: State, op: Op) -> None:
        results = affine_results(state, op.attr("map") or "", op.operands)
        state.set(op.results[0], reduce(pick, map(state.wrap, results)) if pick else results[0])

    return run


def _delinearize(state: State, op: Op) -> None:
    rest, basis = state.signed(op.operands[0]), mixed(op.integers("static_basis"), op.operands[1:])
    for result, size in zip(op.results[:0:-1], map(state.signed, basis[::-1])):
        outer = _affine_quotient(Machine(state, 64), rest, size)
        state.set(result, rest - outer * size)
        rest = outer
    state.set(op.results[0], rest)


def _linearize(state: State, op: Op) -> None:
    indices, dynamic = op.segments()
    basis, total = mixed(op.integers("static_basis"), dynamic), state.raw(indices[0])
    for index, size in zip(indices[1:], basis[len(basis) - len(indices) + 1 :]):
        total = total * state.raw(size) + state.raw(index)
    state.set(op.results[0], total)


def _absolute(state: State, op: Op) -> None:
    if op.results[0].type.integer_bits > 1:
        number = state.signed(op.operands[0])
        state.set(op.results[0], maximum(number, -number))


HANDLERS: dict[str, Callable[[State, Op], None]] = {
    **dict.fromkeys((*_BINARY, *_CASTS, *_SELECTS, "arith.cmpi", "index.cmp"), _elementwise),
    "affine.apply": _affine(None),
    "affine.min": _affine(minimum),
    "affine.max": _affine(maximum),
    "affine.delinearize_index": _delinearize,
    "affine.linearize_index": _linearize,
    "math.absi": _absolute,
}
