"""`llvm.intr.lifetime.start` and `end`. An alloca that has a start is dead until then, and after an end.

%p = llvm.alloca ...                %p = llvm.alloca ...
                              ->    llvm.intr.lifetime.end %p
llvm.intr.lifetime.start %p         llvm.intr.lifetime.start %p
"""

from __future__ import annotations

from memlab.ir import Op
from memlab.semantics.dialects.llvm import LIFETIME_END, LIFETIME_MARKERS, LIFETIME_START
from memlab.semantics.pointers.rewriting import Rewrite, Rule, made_by


def _marker(rewrite: Rewrite, op: Op) -> None:
    pointer = rewrite.fields_of(op.operands[0])[0]
    if made_by(pointer, "llvm.mlir.poison"):
        return None
    if (slot := made_by(pointer, "llvm.alloca")) is None:
        return rewrite.give_up(op, "takes a pointer that is not the result of an llvm.alloca")
    if op.name == LIFETIME_START and _may_be_popped(slot):
        return rewrite.give_up(op, "takes an llvm.alloca that an llvm.intr.stackrestore may have ended")
    return rewrite.keep(op)


def _may_be_popped(slot: Op) -> bool:
    """Those that a function makes before it first saves the stack last until it returns."""
    function = next((outer for outer in slot.ancestors() if outer.symbol), slot)
    if not any(op.name == "llvm.intr.stackrestore" for op in function.walk()):
        return False
    first = function.regions[0].blocks[0].ops
    return slot not in first or any(op.name == "llvm.intr.stacksave" for op in first[: first.index(slot)])


def end_until_started(ops: list[Op]) -> list[Op]:
    """Put an end after each alloca that has a start, and return the ops with those."""
    slots = {made_by(op.operands[0], "llvm.alloca") for op in ops if op.name == LIFETIME_START}
    ends: dict[Op, list[Op]] = {}
    for slot in filter(None, slots):
        end = Op(LIFETIME_END, list(slot.results))
        end.id, end.line, end.column, end.location = slot.id, slot.line, slot.column, slot.location
        ends[slot] = [end]

    def with_ends(some: list[Op]) -> list[Op]:
        return [each for op in some for each in (op, *ends.get(op, ()))]

    for block in {slot.block for slot in ends}:
        block.set_ops(with_ends(block.ops))
    return with_ends(ops) if ends else ops


RULES: dict[str, Rule] = dict.fromkeys(LIFETIME_MARKERS, _marker)
