"""Gaps at the forms of MLIR's own ops that their contracts do not cover."""

from __future__ import annotations

from memlab.ir import Op
from memlab.ir.syntax import unquote
from memlab.semantics.dialects import definition_of, llvm
from memlab.semantics.gaps.gap import EARLIER, Gap, gives_buffers
from memlab.semantics.gaps.survey import Survey
from memlab.semantics.model import Effects
from memlab.semantics.ordering import limits
from memlab.semantics.resources import sparse
from memlab.semantics.table import (
    IN_A_FILE,
)


def beyond_pointers(op: Op) -> Gap:
    """What `semantics.pointers` could not put in the followed form."""
    reason, callee = unquote(op.attr(llvm.UNFOLLOWED) or '""'), op.attr("callee")
    remedy = f'say what "{callee}" does under [functions] {IN_A_FILE}' if callee else EARLIER
    return Gap(op, reason if reason[0] == "@" else f"{op.name} {reason}", remedy, True, hides_buffers=True)


def marked_in_its_dialect(survey: Survey, op: Op, effects: Effects) -> Gap | None:
    marked = definition_of(op).unfollowed
    if marked is None or not marked.applies(op):
        return None
    if op.name == "bufferization.dealloc_tensor" and op in survey.sound_tensor_frees:
        return None
    return Gap(op, f"{op.name} {marked.reason}", marked.remedy, marked.may_free, marked.hides_buffers)


def sparse_storage(survey: Survey, op: Op) -> Gap | None:
    """What the contract of an op on sparse tensors leaves open."""
    if sparse.inserts(op) and (view := survey.insertions_after_views.get(op)):
        reason = f"{op.name} may move the storage that line {view.line} has a view of"
        return Gap(op, reason, "take the view after the last insertion")
    if (marked := sparse.OPEN.get(op.attr(llvm.UNFOLLOWED) or "")) is None:
        return None
    return Gap(op, f"{op.name} {marked.reason}", marked.remedy, True, marked.hides_buffers)


def sparse_tensor(survey: Survey, op: Op, effects: Effects) -> Gap | None:
    """Passes see the program as it is written, where a sparse tensor is no buffer."""
    is_hidden = any(
        value.type.is_sparse and not value.type.is_buffer for value in (*op.operands, *op.results)
    )
    if not is_hidden and (op.dialect != "sparse_tensor" or effects.declared):
        return None
    reason = f"{op.name} works on a sparse tensor, whose storage is not followed"
    return Gap(op, reason, sparse.LATER, may_free=True, hides_buffers=gives_buffers(op))


def async_op(survey: Survey, op: Op, effects: Effects) -> Gap | None:
    if op.dialect != "async" or (op.name in survey.contracts.declared and effects.contract.orders):
        return None
    if (reason := limits.unfollowed_work(op, survey.orderings, survey.contracts)) is None:
        return None
    return Gap(op, f"{op.name} {reason}", limits.EARLIER, may_free=True, hides_buffers=True)


def use_before_allocation(survey: Survey, op: Op, effects: Effects) -> Gap | None:
    is_deferred = effects.fresh and op in survey.orderings.of and survey.orderings.of[op].signals
    if not is_deferred or (use := survey.early_use(op)) is None:
        return None
    reason = f"{use.name} on line {use.line} is not known to run after this {op.name} of its buffer"
    return Gap(op, reason, "make it depend on the token of the allocation, or wait for that token first")
