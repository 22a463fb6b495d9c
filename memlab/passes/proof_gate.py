"""Where the input lets a buffer out of plain memref form, the checker must prove what the passes made of it.

The passes follow addresses, handles and tokens only in simple cases. Plain input costs no check.
"""

from __future__ import annotations

from memlab.analysis import Analysis
from memlab.analysis.exposure import Exposure, find_exposure
from memlab.errors import Refusal
from memlab.passes.deallocation.faulty_input import FaultyInput
from memlab.passes.framework.context import CheckReport, PassContext
from memlab.passes.registry import OWNERSHIP
from memlab.semantics import MANUAL

_MOST_QUESTIONS = 3


class ProofGate:
    """Watches a stretch of memlab's own passes. Only the result of the last needs a proof."""

    def __init__(self) -> None:
        self._exposure: Exposure | None = None
        self._last: PassContext | None = None
        self._has_changed = self._owes_frees = False

    def before_pass(self, analysis: Analysis) -> None:
        if self._last is None:
            self._exposure = find_exposure(analysis)

    def after_pass(self, context: PassContext) -> None:
        self._last = context
        self._has_changed |= bool(context.steps)
        self._owes_frees |= context.name == OWNERSHIP and not context.only

    def close(self) -> None:
        """End the stretch, and refuse its result unless it is proved or needs no proof."""
        if self._exposure and self._last and self._has_changed:
            _require_proof(self._last, self._exposure, self._owes_frees)
        self._last, self._has_changed, self._owes_frees = None, False, False


def _require_proof(context: PassContext, exposure: Exposure, owes_frees: bool) -> None:
    checked = context.check()
    is_proved = not (checked.faults or checked.questions)
    if is_proved and owes_frees and _may_leak(checked):
        checked = context.check(leaks_pending=False)  # a pending leak is never refuted
        is_proved = not _may_leak(checked)
    if is_proved:
        return
    source = context.module.source
    outcome = "has the fault above" if checked.faults else "cannot be proved safe"
    error = source.error(
        exposure.op, f"'{exposure.op.name}' {exposure.how}, and the passes' result {outcome}"
    )
    if checked.faults:
        raise FaultyInput(error, list(checked.faults))
    questions = checked.questions[:_MOST_QUESTIONS]
    raise Refusal(error, *(source.note(q, f"{q.reason}; to settle it, {q.remedy}") for q in questions))


def _may_leak(checked: CheckReport) -> bool:
    return any(op.attr(MANUAL) is None for op in checked.unsettled)
