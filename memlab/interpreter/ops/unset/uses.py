"""The uses of an unset value that are faults: to print it, branch on it or take it as an index or size."""

from __future__ import annotations

from typing import NamedTuple

from memlab.interpreter.core.backward_slice import has_tensors
from memlab.interpreter.core.machine import Machine
from memlab.interpreter.core.shadows import BRANCHES, INDEXES, PRINTS, report_read
from memlab.interpreter.numeric.arithmetic import is_elementwise
from memlab.interpreter.ops import indexing
from memlab.interpreter.ops.calls import callee_name
from memlab.interpreter.ops.external.runtime_library import PRINTS_NUMBER
from memlab.interpreter.records.unset import SET, marks_of
from memlab.interpreter.records.values import GUARD, Env, Step
from memlab.ir import I1, INDEX, Op, Value
from memlab.semantics import Role
from memlab.semantics.dialects import choice_of, llvm, loop_of

# The operands that these ops put among the elements, whatever their type.
_STORED = {
    **dict.fromkeys(("tensor.insert", "tensor.splat", "memref.atomic_rmw", "vector.insert"), slice(0, 1)),
    **dict.fromkeys(("gpu.memset", "vector.maskedload", "vector.expandload"), slice(-1, None)),
    **dict.fromkeys(("vector.gather", "vector.scatter"), slice(-1, None)),
    **dict.fromkeys(
        ("tensor.from_elements", "ml_program.global_store", "memref.prefetch", "affine.prefetch"), slice(None)
    ),
}


class Use(NamedTuple):
    value: Value
    what: str
    mask: Value | None = None  # only the lanes that it switches on count


def _stored(machine: Machine, op: Op) -> set[int]:
    access, places = machine.contracts.effects(op).contract.access, range(len(op.operands))
    if op.name in _STORED:
        return set(places[_STORED[op.name]])
    if op.name == "vector.transfer_read":
        return {sum(map(len, op.segments()[:2]))}
    return {places[access.value]} if access and access.value is not None else set()


def _addressing(machine: Machine, op: Op) -> list[Use]:
    """The indices, sizes and masks of an op on buffers or tensors."""
    stored = _stored(machine, op)
    found = [
        Use(value, INDEXES if value.type is INDEX else "masks with")
        for position, value in enumerate(op.operands)
        if position not in stored
        and (value.type is INDEX or (value.type.is_vector and value.type.element is I1))
    ]
    if op.name in ("vector.gather", "vector.scatter"):
        found.append(Use(op.operands[-3], INDEXES, op.operands[-2]))
    return found if op.name != "vector.insert" else [use for use in found if use.what == INDEXES]


def _through_pointers(op: Op, role: Role) -> list[Use]:
    """Of the numbers that an LLVM op takes beside pointers, those that it does not just store or pass on."""
    if role in (Role.RETURN, Role.BRANCH) or "masked" in op.name:
        return []
    if op.name == llvm.library_call("printf"):
        return [Use(value, PRINTS) for value in op.operands]
    numbers = op.operands[2:] if role is Role.STORE or "memset" in op.name else op.operands
    return [Use(value, INDEXES) for value in numbers if value.type.is_integer]


def uses_of(machine: Machine, op: Op) -> list[Use]:
    effects = machine.contracts.effects(op)
    if choice := choice_of(op):
        return [Use(value, BRANCHES) for value in choice.operands]
    if loop := loop_of(op):
        bounds = [
            part for axis in loop.axes for bound in axis for part in getattr(bound, "operands", [bound])
        ]
        return [Use(value, "takes a bound from") for value in bounds if isinstance(value, Value)]
    if op.name == "vector.print" or (effects.role is Role.CALL and PRINTS_NUMBER.fullmatch(callee_name(op))):
        return [Use(value, PRINTS) for value in op.operands]
    if effects.role is Role.CONDITIONAL_FREE:
        return [Use(value, BRANCHES) for value in op.segments()[1]]
    is_on_memory = effects.touches_buffers or has_tensors(op)
    if effects.role is Role.ASSERT or (effects.role is Role.SELECT and is_on_memory):
        return [Use(op.operands[0], BRANCHES)]
    if op.dialect == "llvm" and effects.touches_buffers and effects.role is not Role.CALL:
        return _through_pointers(op, effects.role)
    if op.name == "vector.extract":
        return [Use(value, INDEXES) for value in op.operands[1:]]
    is_addressed = op.dialect in ("memref", "affine", "vector", "tensor", "bufferization", "gpu")
    return (
        _addressing(machine, op)
        if (is_on_memory and is_addressed and effects.role is not Role.YIELD) or op.name == "vector.insert"
        else []
    )


def check_uses(machine: Machine, op: Op, uses: list[Use], env: Env) -> None:
    for value, what, mask in uses:
        if (marks := marks_of(env[value])) is None:
            continue
        if not isinstance(marks, int) or env.get(GUARD) is not None:
            from memlab.interpreter.ops.unset.spreading import least_active

            marks = least_active(marks, value, mask, env)
        if marks != SET:
            report_read(machine.heap, op, what, value, marks)


def _computes_from_operands(machine: Machine, op: Op) -> bool:
    role = machine.contracts.effects(op).role
    if not op.results or op.regions or has_tensors(op) or machine.contracts.effects(op).touches_buffers:
        return False
    if role is Role.CALL:  # of a math function, whose result is a float that depends on all its arguments
        callee = machine.symbols.callee(op)
        is_external = (
            callee is not None and not callee.regions[0].blocks and callee.symbol not in machine.externals
        )
        return is_external and all(value.type.is_float for value in (*op.operands, *op.results))
    return is_elementwise(op) or role is Role.SELECT or op.name in indexing.BUILDERS or op.dialect == "vector"


def tracking(machine: Machine, op: Op, step: Step) -> Step:
    """The op's step, for a run in which values may be unset."""
    uses, spreads = uses_of(machine, op), _computes_from_operands(machine, op)
    if not uses and not spreads:
        return step

    def tracked(env: Env) -> None:
        if all(marks_of(env[value]) is None for value in op.operands):
            step(env)
            return
        check_uses(machine, op, uses, env)
        if spreads:
            from memlab.interpreter.ops.unset.spreading import run_marked

            run_marked(op, step, env)
        else:
            step(env)

    return tracked
