"""Gaps at code that is not checked: external functions, kernels and callbacks."""

from __future__ import annotations

import re

from memlab.ir import Op
from memlab.ir.graphs import reachable
from memlab.ir.symbols import has_body
from memlab.semantics.dialects import definition_of, llvm
from memlab.semantics.execution import returns_twice
from memlab.semantics.gaps.gap import (
    ALLOCATES,
    EARLIER,
    FREES,
    NEW,
    Gap,
    gives_buffers,
    may_be_address,
    references,
    resources,
)
from memlab.semantics.gaps.survey import Survey
from memlab.semantics.model import Effects, Role
from memlab.semantics.ordering.index import STREAM_WAITS
from memlab.semantics.table import (
    IN_A_FILE,
    MANUAL,
    has_unknown_regions,
)

_C_ALLOCATES = re.compile(r"(?i:[mcv]alloc|aligned_alloc|memalign|mmap|llvm_alloc)" + NEW)
_RUNTIMES = r"mgpu|cu(da)?[A-Z]|hip[A-Z]|pthread_create|thrd_create|__kmpc|MPI_I[a-z]+$|aio_"
_DEFERS = re.compile(rf"(?i:async|enqueue)|^({_RUNTIMES})")

_THROUGH_A_POINTER = "a buffer through a raw pointer, which is not followed"


def startup_code(survey: Survey, op: Op, effects: Effects) -> Gap | None:
    if op.name not in llvm.STARTUP:
        return None
    return Gap(op, f"{op.name} runs functions before or after the entry point", EARLIER)


def foreign_function(survey: Survey, op: Op, effects: Effects) -> Gap | None:
    if not op.symbol or not op.blocks or not has_unknown_regions(op, effects):
        return None
    reason = f"the body of {op.name} @{op.symbol} is not checked"
    if op.dialect == "llvm":
        return Gap(op, reason, EARLIER)
    return Gap(op, reason, f'if it is a function, declare "{op.name}" = {{ role = "function" }} {IN_A_FILE}')


def call_of_unchecked_code(survey: Survey, op: Op, effects: Effects) -> Gap | None:
    if op.name in llvm.CALLS and op.attr("callee") is None:
        return Gap(op, f"{op.name} calls through a pointer, which is not followed", EARLIER, may_free=True)
    callee = survey.symbols.callee(op) if effects.known and not effects.declared else None
    if not callee or not has_body(callee):
        return None
    if effects.role is Role.CALL and survey.contracts.effects(callee).role is Role.FUNCTION:
        return None
    reason = f"the call of @{callee.symbol} by {op.name} is not followed"
    remedy = EARLIER if op.dialect == "llvm" else f'declare "{op.name}" = {{ role = "call" }} {IN_A_FILE}'
    return Gap(op, reason, remedy, may_free=True)


def memory_function(survey: Survey, op: Op, effects: Effects) -> Gap | None:
    """An external function that cannot be assumed to obey the ABI, going by its name or its signature."""
    if (name := survey.external_name(op)) is None or name in STREAM_WAITS:
        return None
    is_call = op.attr("callee") is not None
    takes = not is_call or any(may_be_address(v.type) and not llvm.is_null(v) for v in op.operands)
    gives = any(may_be_address(value.type) for value in op.results)
    declare = f'say what "@{name}" does under [functions] {IN_A_FILE}'
    can_declare = effects.touches_buffers or references([*op.operands, *op.results])
    remedy = declare if can_declare else "allocate and free with memref.alloc and memref.dealloc"
    if takes and FREES.search(name):
        how = "a buffer, but has no contract" if effects.touches_buffers else _THROUGH_A_POINTER
        return Gap(op, f"@{name} may free {how}", remedy, may_free=True, hides_buffers=gives_buffers(op))
    if (takes or gives) and (_C_ALLOCATES if gives_buffers(op) else ALLOCATES).search(name):
        return Gap(op, f"@{name} may allocate memory that is not followed", remedy)
    if takes and _DEFERS.search(name):
        remedy = declare if can_declare else EARLIER
        return Gap(op, f"@{name} may go on using memory after it returns", remedy)
    if is_call and (given := references(op.results) + resources(op.results)):
        reason = f"@{name} returns a {given[0]}, which may refer to memory that is not followed"
        return Gap(op, reason, declare, hides_buffers=gives_buffers(op))
    if gives_buffers(op) and (taken := references(op.operands) + resources(op.operands)):
        reason = f"the buffer that @{name} returns may be part of its {taken[0]} argument"
        return Gap(op, reason, declare, hides_buffers=True)
    return None


def second_return(survey: Survey, op: Op, effects: Effects) -> Gap | None:
    if not returns_twice(op):
        return None
    reason = f"{op.attr('callee')} may return a second time, which is not followed"
    return Gap(op, reason, "write the jump as a branch", may_free=True)


def address_from_outside(survey: Survey, op: Op, effects: Effects) -> Gap | None:
    """An integer from an external function is taken for a number, unless the module might dereference it."""
    is_indirect = effects.role is Role.CALL and op.attr("callee") is None
    naming = op.operands[0].op if is_indirect and op.operands else op
    is_named = bool(op.attr("callee") or (naming and naming.name == "func.constant"))
    name = survey.external_name(naming) if naming and is_named else None
    if not name and (is_named or not is_indirect):
        return None
    lent = [value for value in op.operands if value.type.is_buffer or value.type.is_raw]
    outputs = [*op.results, *(value for value in lent if value.type.is_buffer and len(lent) > 1)]
    if not lent or not any(v.type.element.integer_bits == 64 for v in outputs) or not survey.makes_pointers:
        return None
    callee = f"@{name}" if name else "an indirect call"
    reason = f"{callee} may give back an argument's address, and this module turns integers into pointers"
    remedy = f'say what "@{name}" does under [functions] {IN_A_FILE}'
    return Gap(op, reason, "call it by name" if is_indirect else remedy)


def kernel_that_keeps(survey: Survey, op: Op, effects: Effects) -> Gap | None:
    """A kernel or callback is checked apart from what runs it, so it may only borrow its buffers."""
    if not (kernels := _code_run_by(survey, op, effects)):
        return None
    ops = [inner for body in reachable(kernels, survey.functions_named_in) for inner in body.walk()]
    orderings = survey.orderings.of if effects.role is Role.CALL else {}
    deferred = {inner for inner, ordering in orderings.items() if ordering.is_deferred}
    keeper = next((inner for inner in ops if inner in deferred or _keeps_or_frees(survey, inner)), None)
    if keeper is None:
        return None
    reason = f"{op.name} runs {keeper.name} on line {keeper.line}, which may keep or free a buffer it is lent"
    return Gap(op, reason, "store, free and start work outside the kernel or callback", may_free=True)


def _code_run_by(survey: Survey, op: Op, effects: Effects) -> list[Op]:
    """The launch body, kernel or callbacks that an op gives buffers to."""
    if definition_of(op).owns_region_buffers:
        return [op] if any(value.type.is_buffer for block in op.blocks for value in block.args) else []
    if not effects.touches_buffers:
        return []
    if effects.role is Role.CALL and (op.attr("callee") is None or survey.external_name(op)):
        return survey.callbacks
    kernel = survey.symbols.lookup(op, name) if (name := op.attr("kernel")) else None
    return [kernel] if kernel else []


def _keeps_or_frees(survey: Survey, op: Op) -> bool:
    effects = survey.contracts.effects(op)
    frees_manually = effects.frees and op.attr(MANUAL) is not None
    return bool(effects.captures or frees_manually) or survey.stores_an_address(op)
