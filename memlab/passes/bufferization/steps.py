"""The steps of a run of `one-shot-bufferize`: one for each allocation and copy that it added.

They take a second run of the opt tool, so they are worked out only when they are first read.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import overload

from memlab.errors import ToolError
from memlab.frontend.tool_passes import ToolPassResult
from memlab.ir import Module, Op, Value
from memlab.passes.bufferization import reasons
from memlab.passes.bufferization.reasons import Reason
from memlab.passes.bufferization.verdicts import Use, Verdicts
from memlab.passes.framework.steps import Step
from memlab.semantics import GLOBAL, Contracts, Role

_SKIP_ANALYSIS = ("copy-before-write", "no-analysis-func-filter")


class BufferizationSteps(Sequence[Step]):
    """`analyse` gives `before` with the marks of MLIR's analysis.

    A step's `op` is on tensors. Its facts `buffer` and `copy` are the allocation and the copying op that it
    made, if it made them. The last step stands for all that was done in place.
    """

    def __init__(
        self,
        before: Module,
        result: ToolPassResult,
        contracts: Contracts,
        options: str,
        analyse: Callable[[], Module],
    ) -> None:
        self._before = before
        self._result = result
        self._contracts = contracts
        self._skips_analysis = any(option in options for option in _SKIP_ANALYSIS)
        self._analyse = analyse

    def __repr__(self) -> str:
        return repr(self._steps)

    def __len__(self) -> int:
        return len(self._steps)

    @overload
    def __getitem__(self, index: int) -> Step: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Step]: ...
    def __getitem__(self, index: int | slice) -> Step | Sequence[Step]:
        return self._steps[index]

    @cached_property
    def _steps(self) -> list[Step]:
        made: dict[Op, list[Op]] = {}
        for op, cause in self._result.causes.items():
            made.setdefault(cause, []).append(op)
        if not made:
            return []
        try:
            annotated = self._analyse()
        except ToolError:  # as with copy-before-write; the reasons that need no analysis still hold
            annotated = self._before
        after, verdicts = self._result.module, Verdicts(self._before, annotated)
        explainer = _Explainer(self._before, after, verdicts, self._contracts, self._skips_analysis)
        survivors = {op.id for op in after.walk()}
        steps: list[Step] = []
        for cause in self._before.walk():
            if own := explainer.steps_of(cause, made.get(cause, [])):
                claimed = {op for step in own for op in step.created}
                own[-1].created += [op for op in made[cause] if op not in claimed]
                own[-1].erased += [] if cause.id in survivors else [cause]
                steps += own
        first = next(iter(made))
        sentence = "Everything else works in place: each result takes the buffer of its operand."
        return [*steps, Step("in-place", steps[-1].op if steps else first, sentence, {})]


class _Explainer:
    def __init__(
        self, before: Module, after: Module, verdicts: Verdicts, contracts: Contracts, skips_analysis: bool
    ) -> None:
        self._verdicts = verdicts
        self._contracts = contracts
        self._skips_analysis = skips_analysis
        users = [op for op in (*before.walk(), *after.walk()) if contracts.effects(op).role is not Role.COPY]
        self._first_users = {value: op for op in reversed(users) for value in op.operands}

    def steps_of(self, cause: Op, made: Sequence[Op]) -> list[Step]:
        """An allocation and the copy that fills it are one step."""
        effects = self._contracts.effects
        copies = {op: op.operands[effects(op).writes[0]] for op in made if effects(op).role is Role.COPY}
        filling: Mapping[Value, Op] = {target: op for op, target in copies.items()}
        out_of_place = iter(self._verdicts.out_of_place.get(cause, ()))
        steps = []
        for op in filter(self._allocates, made):
            buffer, use = op.results[0], next(out_of_place, None)
            copy = op if effects(op).role is Role.CLONE else filling.get(buffer)
            if use:
                reason = reasons.why_out_of_place(use, self._verdicts, self._contracts)
            elif copy and self._converts(copy, cause, made):
                user = self._first_users.get(buffer, copy)
                reason = reasons.why_converted(copy.operands[0], buffer, user, self._contracts)
            else:
                reason = reasons.why_allocated(cause, self._first_users, self._contracts)
            if reason.rule == reasons.UNKNOWN and self._skips_analysis:
                reason = reasons.analysis_skipped()
            steps.append(_step(cause, reason, buffer, copy))
        filled = {step.facts.get("copy") for step in steps}
        return steps + [
            _step(cause, self._why_copied(cause, op), None, op) for op in copies if op not in filled
        ]

    def _converts(self, copy: Op, cause: Op, made: Sequence[Op]) -> bool:
        """A copy into the type that a call or return needs has the tensor's location, not its user's."""
        source = copy.operands[0]
        if source.type is copy.operands[-1].type or (self._skips_analysis and source.op not in made):
            return False
        return source.op in made or not reasons.may_copy_its_operand(cause, self._contracts)

    def _why_copied(self, cause: Op, copy: Op) -> Reason:
        """If the source could not be computed in place, the reason for that is the one that matters."""
        reason = reasons.why_copied(cause, _is_onto_itself(copy))
        use = self._verdicts.nearest_copy(Use(cause, 0)) if reason.rule == reasons.INSERT else None
        if use is None or use.op is cause:
            return reason
        earlier = reasons.why_out_of_place(use, self._verdicts, self._contracts)
        because = Step(earlier.rule, use.op, earlier.sentence, {**earlier.facts, "op": use.op})
        facts = {**reason.facts, "because": because}
        return Reason(reason.rule, reason.sentence + " It needed a buffer of its own: {because}", facts)

    def _allocates(self, op: Op) -> bool:
        effects = self._contracts.effects(op)
        is_fresh = bool(effects.fresh) and effects.allocator != GLOBAL and effects.role is not Role.CALL
        return is_fresh and op.results[0].type.is_buffer


def _step(cause: Op, reason: Reason, buffer: Value | None, copy: Op | None) -> Step:
    sentence, facts = reason.sentence, {**reason.facts, "op": cause}
    if buffer:
        facts["buffer"] = buffer
    if copy:
        facts["copy"] = copy
    if buffer and reason.rule != reasons.NEW_TENSOR:
        filled = ", and the contents are copied into it" if copy else ""
        sentence += f" So {{buffer}} is allocated{filled}."
    step = Step(reason.rule, cause, sentence, facts)
    step.created += dict.fromkeys(op for op in (buffer and buffer.op, copy) if isinstance(op, Op))
    return step


def _is_onto_itself(copy: Op) -> bool:
    """Whether both operands are one buffer, or the same view of one buffer."""
    source, target = copy.operands[:2]
    if source is target:
        return True
    a, b = source.op, target.op
    if not (a and b and a.operands and a.operands[0].type.is_buffer):
        return False
    return (a.name, a.operands, a.properties) == (b.name, b.operands, b.properties)
