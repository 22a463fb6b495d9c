"""Finds which frees the input lacks. If it has frees of its own, the checker is asked."""

from __future__ import annotations

from typing import NamedTuple

from memlab.analysis import Flow
from memlab.analysis.summaries import BORROWED
from memlab.passes.deallocation.faulty_input import refuse_bounds_faults, refuse_faults
from memlab.passes.framework.context import CheckReport, PassContext
from memlab.semantics import MANUAL


class Gaps(NamedTuple):
    """What the input's own frees leave undone. Ops are given by id, so this holds for copies too."""

    leaking: frozenset[int]  # allocating ops and calls
    borrowed_returns: frozenset[int]  # functions
    is_decided: bool


class Needs(NamedTuple):
    anything: bool
    gaps: Gaps | None = None  # None if the input frees nothing


def find_needs(context: PassContext, verify_bounds: bool) -> Needs:
    """Refuses input with a fault that no added free can mend."""
    if verify_bounds:
        refuse_bounds_faults(context, context.inevitable_faults())
    effects = context.contracts.effects
    has_frees = any(effects(op).frees for function in context.functions for op in context.ops(function))
    if context.only and not has_frees:  # a callee may free for it
        has_frees = any(context.analysis.flow(function).freed for function in context.functions)
    if not (has_frees or _may_be_finished(context)):
        return Needs(True)
    checked = context.check()
    if has_frees:
        refuse_faults(context, checked.faults)
    if not has_frees:
        return Needs(bool(checked.unsettled or checked.borrowed_returns or checked.faults))
    gaps = _gaps(context, checked)
    return Needs(bool(gaps.leaking or gaps.borrowed_returns), gaps)


def _gaps(context: PassContext, checked: CheckReport) -> Gaps:
    """Read the gaps off a check. Suspected leaks are checked again, since pending ones are never refuted."""
    is_decided = not checked.questions
    if is_decided and not checked.faults and (checked.unsettled or checked.borrowed_returns):
        checked = context.check(leaks_pending=False)
    leaking, borrowed = (
        frozenset(op.id for op in ops) for ops in (checked.unsettled, checked.borrowed_returns)
    )
    return Gaps(leaking, borrowed, is_decided)


def is_complete(context: PassContext, checked: CheckReport, before: Gaps) -> bool:
    """Whether it is proved that no free is wrong or missing, but for manual ones that were missing before."""
    if checked.faults or checked.questions:
        return False
    excused = {op.id for op in checked.unsettled if op.attr(MANUAL) is not None} & before.leaking
    return all(op.id in excused for op in checked.unsettled) or _gaps(context, checked).leaking <= excused


def returned_kinds(flow: Flow) -> set[str]:
    returned = (value for op in flow.returns for value in op.operands if value.type.is_buffer)
    return {
        origin.kind for value in flow.resolve_all_reverse(returned) for origin in flow.entries.get(value, ())
    }


def _may_be_finished(context: PassContext) -> bool:
    """Whether input without frees may be the output of this pass: it returns every buffer it allocates."""
    flows = [context.analysis.flow(function) for function in context.functions]
    if not any(kinds & BORROWED and kinds - BORROWED for kinds in map(returned_kinds, flows)):
        return False
    for flow in flows:
        leaving = set(flow.resolve_all_reverse(value for op in flow.returns for value in op.operands))
        staying = (origins for value, origins in flow.entries.items() if value not in leaving)
        if any(origin.kind not in BORROWED for origins in staying for origin in origins):
            return False
    return True
