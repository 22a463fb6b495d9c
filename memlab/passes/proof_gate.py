"""Where the input lets a buffer out of plain memref form, the checker must prove what the passes made of it.

The passes follow addresses, handles and tokens only in simple cases. Plain input costs no check, and
functions that have nothing to do with those that changed need no proof.
"""

from __future__ import annotations

from collections.abc import Hashable

from memlab.analysis import Analysis
from memlab.analysis.exposure import Exposure, find_exposure
from memlab.errors import Refusal
from memlab.ir import Op
from memlab.ir.attributes import symbol_path
from memlab.ir.graphs import reachable
from memlab.ir.symbols import has_body, references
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
        self._input: set[Hashable] = set()
        self._has_changed = self._owes_frees = False

    def before_pass(self, analysis: Analysis) -> None:
        if self._last is None:
            self._exposure = find_exposure(analysis)
            self._input = set(map(_fingerprint, _top_level(analysis.module.root) if self._exposure else ()))

    def after_pass(self, context: PassContext) -> None:
        self._last = context
        self._has_changed |= bool(context.steps)
        self._owes_frees |= context.name == OWNERSHIP and not context.only

    def close(self) -> None:
        """End the stretch, and refuse its result unless it is proved or needs no proof."""
        if self._exposure and self._last and self._has_changed:
            _require_proof(self._last, self._exposure, self._input, self._owes_frees)
        self._last, self._has_changed, self._owes_frees = None, False, False


def _top_level(root: Op) -> list[Op]:
    return [op for block in root.blocks for op in block.ops]


def _fingerprint(outer: Op) -> Hashable:
    return tuple((op.id, op.properties, *(value.id for value in op.operands)) for op in outer.walk())


def _changed_part(context: PassContext, given: set[Hashable], leaky: set[int]) -> PassContext | None:
    """A copy of what changed or may leak, and of all that symbols link to it. None if that is all."""
    part = context.on_copy()
    tops = _top_level(part.module.root)
    # Two functions are not linked by calling the same external one.
    named = {op.symbol: op for op in tops if op.symbol and (has_body(op) or not op.attr("function_type"))}
    links: dict[Op, list[Op]] = {top: [] for top in tops}
    for top in tops:
        names = {name for op in top.walk() for reference in references(op) for name in symbol_path(reference)}
        for other in (named[name] for name in names if name in named):
            links[top].append(other)
            links[other].append(top)
    involved = [
        top
        for top in tops
        if top.symbol not in named
        or _fingerprint(top) not in given
        or any(op.id in leaky for op in top.walk())
    ]
    kept = set(reachable(involved, links.__getitem__))
    if len(kept) == len(tops):
        return None
    for block in part.module.root.blocks:
        block.ops[:] = [op for op in block.ops if op in kept]
    return part


def _require_proof(context: PassContext, exposure: Exposure, given: set[Hashable], owes_frees: bool) -> None:
    checked = context.check()
    if checked.questions:
        leaky = {op.id for op in checked.unsettled if owes_frees}
        if part := _changed_part(context, given, leaky):
            context, checked = part, part.check()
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
