"""How the integers that enter a loop follow from one another, such as a bound and that bound less one."""

from __future__ import annotations

from memlab.checker.domain.state import AbstractState
from memlab.checker.structure.control_graph import FlowLoop
from memlab.checker.symbolic.terms import Input, Term
from memlab.checker.transfer.joins import Arrival
from memlab.ir import Value

# A number, a captured value, or the name, width and operands of an operation.
Formula = int | Value | tuple[str, int, "Formula", "Formula"]
Formulas = dict[Value | Input, Formula]
_DEEPEST = 4


def formulas_of(state: AbstractState, loop: FlowLoop, carried: Arrival) -> Formulas:
    """For the captured integers and sizes that others decide, and for the starts of the carried integers."""
    named: dict[Term, Value] = {}

    def number(value: Value, node: int | None) -> int | Term | None:
        found = None if node is None else state.d.value.get(node)
        is_plain = value.type.integer_bits > 1 and value not in state.facts.addresses
        return found if is_plain and isinstance(found, int | Term) else None

    def formula(term: int | Term, depth: int = _DEEPEST) -> Formula | None:
        if isinstance(term, int):
            return term
        if term in named or not (term.operands and depth):
            return named.get(term)
        a, b = (formula(operand, depth - 1) for operand in term.operands)
        return None if a is None or b is None else (term.name, term.bits, a, b)

    captured = {v: n for v in loop.captured if (n := number(v, state.frame.values.get(v))) is not None}
    starts = {v: n for v, node in zip(loop.carried, carried.nodes) if (n := number(v, node)) is not None}
    simplest_first = sorted(captured.items(), key=lambda item: getattr(item[1], "depth", 0))
    formulas: Formulas = {}
    for value, term in [*simplest_first, *starts.items()]:
        if (found := formula(term)) is not None:
            formulas[value] = found
        elif isinstance(term, Term) and value in captured:
            named[term] = value
    for buffer in (value for value in loop.captured if value.type.is_memref):
        for axis, node in state.descriptor(buffer).sizes.items():
            size = state.d.value.get(node)
            if isinstance(size, int | Term) and (found := formula(size)) is not None:
                formulas[Input(buffer, axis)] = found
    return formulas


def define_captured(state: AbstractState, loop: FlowLoop, formulas: Formulas) -> None:
    """Let the formulas hold in a loop's body."""
    for subject, formula in formulas.items():
        if isinstance(subject, Input):
            state.descriptor(subject.value).sizes[subject.axis or 0] = evaluate(state, formula)
        elif subject in loop.captured:
            state.define(subject, evaluate(state, formula))


def evaluate(state: AbstractState, formula: Formula) -> int:
    if isinstance(formula, tuple):
        name, bits, a, b = formula
        return state.integers.apply(name, bits, evaluate(state, a), evaluate(state, b))
    return state.d.leaf(formula) if isinstance(formula, int) else state.frame.values[formula]
