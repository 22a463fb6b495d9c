"""Finds where a program lets a buffer out of plain memref form, so that liveness may not see its uses."""

from __future__ import annotations

from typing import NamedTuple

from memlab.analysis.whole_module import Analysis
from memlab.ir import Op
from memlab.semantics import Contracts, Role
from memlab.semantics.dialects import predicate_of
from memlab.semantics.dialects.concurrent import omp
from memlab.semantics.execution import returns_twice
from memlab.semantics.gaps import Gaps


class Exposure(NamedTuple):
    op: Op
    how: str  # what the op does, as the rest of a sentence


def find_exposure(analysis: Analysis) -> Exposure | None:
    """The first op that exposes a buffer. Addresses that are only compared, or are memlab's, expose none."""
    contracts = analysis.contracts
    gaps = Gaps(analysis.module.root, contracts, analysis.calls.symbols)
    for ops in analysis.calls.ops.values():
        addresses = {}
        for op in ops:
            effects = contracts.effects(op)
            if returns_twice(op):
                return Exposure(op, "may return again after buffers are freed")
            if op.generated or not (effects.touches_buffers or op.regions):
                continue
            if effects.role is Role.ADDRESS:
                addresses.update(dict.fromkeys(op.results, op))
            elif how := _how_exposed(op, contracts):
                return Exposure(op, how)
            elif effects.role is Role.CALL and gaps.at(op):
                return Exposure(op, "calls a function that may free or keep a buffer")
        for op in ops if addresses else ():
            if (used := [v for v in op.operands if v in addresses]) and predicate_of(op) is None:
                return Exposure(addresses[used[0]], "takes the address of a buffer")
    return None


def _how_exposed(op: Op, contracts: Contracts) -> str | None:
    effects = contracts.effects(op)
    if effects.lingers or op.name == omp.TASK:
        return "goes on using a buffer after it ends"
    if effects.handles:
        return f"makes a {op.results[effects.handles[0]].type} that refers to a buffer"
    if resource := next((v for v in (*op.operands, *op.results) if v.type.is_resource), None):
        return f"works on a {resource.type}"
    if effects.contract.access:
        return None  # a value of a dialect's type is only an element here
    types = (value.type for value in (*op.operands, *op.results))
    foreign = next((type_ for type_ in types if type_.is_of_a_dialect and not type_.is_buffer), None)
    if foreign and any(contracts.effects(inner).touches_buffers for inner in op.walk()):
        return f"uses a buffer together with a {foreign}"
    return None
