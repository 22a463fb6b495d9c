"""Checks that an answer is the given program with nothing added but frees and the ops that they need.

Ops are paired in order. Whatever is added can reach the program's own ops only as extra values at the end
of a list that control flow carries, which none of those ops reads. So it cannot change what they compute.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from memlab.analysis.lifetimes import constant_of
from memlab.course.handout import is_choice, is_free, movable_frees
from memlab.errors import InputError, Located
from memlab.ir import Block, Op, Value, attributes
from memlab.ir.nodes import SEGMENTS
from memlab.ir.symbols import is_private
from memlab.program import Program
from memlab.semantics import Role
from memlab.semantics.flow import successor_operands
from memlab.semantics.resources.following import with_declared_resources

# None of these can trap, loop or touch the contents of a buffer.
_BOOKKEEPING = (
    *("arith.constant", "arith.cmpi", "arith.andi", "arith.ori", "arith.xori", "arith.select"),
    *("memref.extract_strided_metadata", "memref.extract_aligned_pointer_as_index"),
    *("memref.reinterpret_cast", "memref.cast"),
)
_CARRIERS = (Role.BRANCH, Role.YIELD, Role.RETURN, Role.CALL)
_SIZES = (SEGMENTS, "case_operand_segments")


def require_only_frees_added(given: Program, answer: Program) -> None:
    """Raises an InputError at the first line of the answer that breaks the rule."""
    forms = (Program(*with_declared_resources(p.module, p.contracts), p.tool) for p in (given, answer))
    _Pairing(*forms).run()


class _Pairing:
    def __init__(self, given: Program, answer: Program) -> None:
        self._given, self._answer = given, answer
        self._contracts = given.contracts
        self._optional = movable_frees(given.module, given.contracts)
        self._must_clone: Collection[Op] = given.check(
            leaks_pending=True, lifetimes_only=True
        ).borrowed_returns
        self._values: dict[Value, Value] = {}
        self._pairs: list[tuple[Op, Op]] = []

    def run(self) -> None:
        self._pair(self._given.module.root, self._answer.module.root, may_clone=False)
        # Operands come last, because a use may stand above its definition.
        for old, new in self._pairs:
            self._compare_operands(old, new)

    def _refusal(self, where: Located, message: str) -> InputError:
        return InputError(self._answer.module.source.error(where, message))

    def _changed(self, old: Op, where: Located, what: str) -> InputError:
        was = self._given.module.source.line_text(old.line).strip()
        return self._refusal(where, f"{what}; the exercise has: {was}" if was else what)

    def _pair(self, old: Op, new: Op, may_clone: bool) -> None:
        role = self._contracts.effects(old).role
        flow = self._contracts.effects(old).contract.regions
        may_grow = role is Role.CALL or (flow is not None and flow.kind != "body")
        free_to_differ = list(_SIZES)
        if role is Role.FUNCTION:
            may_clone = old in self._must_clone
            may_grow = is_private(old) and old in self._given.analysis.calls.calls_of
            free_to_differ += ["function_type"] if may_grow else []
        if _facts(old, free_to_differ) != _facts(new, free_to_differ):
            part = "signature" if role is Role.FUNCTION else "attributes"
            raise self._changed(old, new, f"the {part} of this {new.name} must stay the same")
        self._pair_values(old, new, old.results, new.results, may_grow)
        if [len(r.blocks) for r in old.regions] != [len(r.blocks) for r in new.regions]:
            self._require_added_arms(old, new, may_clone)
        for old_region, new_region in zip(old.regions, new.regions):
            for old_block, new_block in zip(old_region.blocks, new_region.blocks):
                grows = may_grow or not old_block.is_entry
                self._pair_values(old, new, old_block.args, new_block.args, grows)
                self._pair_ops(old_block, new_block, may_clone)
        self._pairs.append((old, new))

    def _require_added_arms(self, old: Op, new: Op, may_clone: bool) -> None:
        """An `if` may gain an `else` for frees. No other block may come or go."""
        arms = list(zip(old.regions, new.regions))
        is_fair = is_choice(old, self._contracts) and is_choice(new, self._contracts)
        loses_arm = len(old.regions) != len(new.regions) or any(a.blocks and not b.blocks for a, b in arms)
        if not is_fair or loses_arm:
            raise self._refusal(new, "keep the blocks as they are; to free on one path only, use scf.if")
        for op in (op for a, b in arms if b.blocks and not a.blocks for op in b.blocks[0].ops[:-1]):
            if forbidden := self._forbidden_in(op, may_clone):
                raise self._not_allowed(forbidden)

    def _pair_values(
        self, old: Op, new: Op, olds: Sequence[Value], news: Sequence[Value], grows: bool
    ) -> None:
        if [v.type for v in olds] != [v.type for v in (news[: len(olds)] if grows else news)]:
            advice = (
                "put new flags after the values that are there" if grows else "keep the types as they are"
            )
            raise self._changed(old, new, advice)
        self._values.update(zip(olds, news))

    def _pair_ops(self, old_block: Block, new_block: Block, may_clone: bool) -> None:
        waiting = [op for op in reversed(old_block.ops) if op not in self._optional]
        for new in new_block.ops:
            forbidden = self._forbidden_in(new, may_clone)
            if waiting and waiting[-1].name == new.name and (forbidden or self._is_same(waiting[-1], new)):
                self._pair(waiting.pop(), new, may_clone)
            elif forbidden and any(op.name == new.name for op in waiting):
                raise self._changed(waiting[-1], new, "an op is missing or renamed before this one")
            elif forbidden:
                raise self._not_allowed(forbidden)
        if waiting:
            raise self._changed(waiting[-1], new_block.region.op, "an op is missing")

    def _is_same(self, old: Op, new: Op) -> bool:
        """Whether `new` is the exercise's op `old`, and not a similar one that the learner added."""
        if self._forbidden_in(old, True):
            return False
        if not old.results:
            return [self._values.get(v) for v in old.operands] == new.operands
        stems = [[value.name.partition("#")[0] for value in op.results[:1]] for op in (old, new)]
        return stems[0] == stems[1]

    def _forbidden_in(self, op: Op, may_clone: bool) -> Op | None:
        """The op, or one within it, that is neither a free nor bookkeeping for one."""
        if is_choice(op, self._contracts):
            inner = (each for region in op.regions for block in region.blocks for each in block.ops[:-1])
            return next(filter(None, (self._forbidden_in(each, may_clone) for each in inner)), None)
        is_clone = may_clone and self._contracts.effects(op).role is Role.CLONE
        return None if is_clone or op.name in _BOOKKEEPING or is_free(op, self._contracts) else op

    def _not_allowed(self, op: Op) -> InputError:
        effects = self._contracts.effects(op)
        if effects.role is Role.CLONE:
            return self._refusal(op, "a clone is allowed only where a function returns what it does not own")
        if effects.frees and not op.results:
            return self._refusal(op, "a free may not be marked as manual, or do anything else")
        return self._refusal(
            op, f"{op.name} is not in the exercise; add only frees and the flags that guard them"
        )

    def _compare_operands(self, old: Op, new: Op) -> None:
        effects = self._contracts.effects(old)
        flow = effects.contract.regions
        grows = effects.role in _CARRIERS or (flow is not None and flow.kind != "body")
        targets = [[block.region.blocks.index(block) for block in op.successors] for op in (old, new)]
        if targets[0] != targets[1]:
            raise self._changed(old, new, "this branch must go where it went")
        if not grows and old.integers(SEGMENTS) != new.integers(SEGMENTS):
            raise self._changed(old, new, f"the operands of this {new.name} must stay the same")
        for olds, news in zip(_operand_groups(old), _operand_groups(new), strict=True):
            kept = news[: len(olds)] if grows else news
            expected = [self._values[value] for value in olds]
            if self._only_returns(old):
                kept = [wanted if self._is_copy(v, wanted, {}) else v for v, wanted in zip(kept, expected)]
            if kept != expected:
                raise self._changed(old, new, f"the operands of this {new.name} must stay the same")

    def _only_returns(self, end: Op) -> bool:
        """Whether the buffers that this op passes on are returned next, so that clones would do as well."""
        role, parent = self._contracts.effects(end).role, end.parent
        if role is not Role.YIELD or parent is None or not is_choice(parent, self._contracts):
            return role is Role.RETURN
        rest = [
            op for op in parent.block.ops[parent.block.ops.index(parent) + 1 :] if op not in self._optional
        ]
        return len(rest) == 1 and self._only_returns(rest[0])

    def _is_copy(self, value: Value, original: Value, known: Mapping[Value, bool]) -> bool:
        """Whether a returned value is the original or a clone of it, wherever conditions are as `known`."""
        if self._chosen(value, known) is self._chosen(original, known):
            return True
        op = value.op
        if op is None or value in self._values.values():
            return False
        if self._contracts.effects(op).role is Role.CLONE or op.name == "memref.cast":
            return self._is_copy(op.operands[0], original, known)
        if arms := _arms(value):
            condition, when_true = self._tested(op.operands[0])
            cases = zip(arms, (when_true, not when_true))
            return all(self._is_copy(arm, original, {**known, condition: holds}) for arm, holds in cases)
        ends = [block.ops[-1] for region in op.regions for block in region.blocks]
        return bool(ends) and all(self._is_copy(end.operands[value.index], original, known) for end in ends)

    def _tested(self, condition: Value) -> tuple[Value, bool]:
        """The i1 behind any negations, and the value that it has when the condition holds."""
        op = condition.op
        if op and op.name == "arith.xori":
            for negated, other in (op.operands, op.operands[::-1]):
                if constant_of(other, self._contracts):
                    inner, holds = self._tested(negated)
                    return inner, not holds
        return condition, True

    def _chosen(self, value: Value, known: Mapping[Value, bool]) -> Value:
        """The value that this one stands for, as far as the known conditions tell."""
        while value.op and (arms := _arms(value)):
            condition, when_true = self._tested(value.op.operands[0])
            if condition not in known:
                break
            value = arms[0] if known[condition] == when_true else arms[1]
        return value


def _arms(value: Value) -> list[Value]:
    """What the result of a select or an `scf.if` is when its condition is true, and when it is false."""
    op = value.op
    if op and op.name == "scf.if":
        return [region.blocks[0].ops[-1].operands[value.index] for region in op.regions]
    return op.operands[1:] if op and op.name == "arith.select" else []


def _facts(op: Op, ignored: Collection[str]) -> dict[str, str]:
    entries = {**attributes.entries(op.properties), **attributes.entries(op.attributes)}
    return {name: text for name, text in entries.items() if name not in ignored}


def _operand_groups(op: Op) -> list[list[Value]]:
    """The op's own operands, and then those for each successor."""
    passed = successor_operands(op) if op.successors else []
    return [op.operands[: len(op.operands) - sum(map(len, passed))], *passed]
