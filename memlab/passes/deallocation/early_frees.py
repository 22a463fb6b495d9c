"""`early-frees`: each free, guarded or not, moves up to the last use of any alias of its buffer.

Before:
    memref.copy %a, %b
    func.call @work(%b)
    memref.dealloc %a
After:
    memref.copy %a, %b
    memref.dealloc %a
    func.call @work(%b)
"""

from __future__ import annotations

from collections import Counter
from itertools import accumulate

from memlab.analysis.intervals import Intervals
from memlab.analysis.origins import OUTSIDE
from memlab.ir import Block, Op, Value
from memlab.passes.framework.context import PassContext
from memlab.passes.framework.rewriter import is_support
from memlab.semantics import Contracts, Role


def run(context: PassContext, generated_only: bool = False) -> None:
    context.refuse_unknown_ops()
    for function in context.functions:
        frees = {
            op: buffer
            for op in context.ops(function)
            if (op.generated or not generated_only) and (buffer := freed_by(op, context.contracts))
        }
        # The free within a guard moves with its guard.
        frees = {op: buffer for op, buffer in frees.items() if op.parent not in frees}
        if frees:
            _move_frees(context, function, frees)


def freed_by(op: Op, contracts: Contracts) -> Value | None:
    """The buffer, if all that the op does is to free one, perhaps under a condition."""
    if op.results:
        return None
    effects = contracts.effects(op)
    if effects.frees:
        is_plain = len(effects.frees) == 1 and not (effects.reads or effects.writes or op.regions)
        is_plain = is_plain and (len(op.operands) == 1 or effects.role is Role.CONDITIONAL_FREE)
        return op.operands[effects.frees[0]] if is_plain else None
    flow = effects.contract.regions
    if flow and flow.kind == "choice":
        inner = [inner for region in op.regions for block in region.blocks for inner in block.ops[:-1]]
        return freed_by(inner[0], contracts) if len(inner) == 1 and not inner[0].regions else None
    return None


def _move_frees(context: PassContext, function: Op, frees: dict[Op, Value]) -> None:
    """Move each free within its block. A buffer that the block does not use is freed first.

    Before:
        ^exit:
          func.call @work(%b)
          scf.if %owned { memref.dealloc %a }
    After:
        ^exit:
          scf.if %owned { memref.dealloc %a }
          func.call @work(%b)
    """
    origins = context.analysis.origins(function)
    helpers = _helpers(context, function, frees)
    intervals = Intervals(
        origins, context.contracts, {*frees, *(op for ops in helpers.values() for op in ops)}
    )
    work = {block: _work_before(block, frees) for block in {op.block for op in frees}}
    for op, buffer in frees.items():
        block = op.block
        # What memlab frees is never memory from outside, whatever else the value may be on other paths.
        keys = origins.local_keys(buffer) if op.generated else origins.keys(buffer)
        if not keys or OUTSIDE in keys or not intervals.is_traceable(keys):
            continue
        moving = [*helpers[op], op]
        inputs = {operand.op for mover in moving for inner in mover.walk() for operand in inner.operands}
        defined = [intervals.position(o) for o in inputs if o and o.block is block and o not in moving]
        target = max([intervals.last_use(block, keys), *defined])
        if work[block][intervals.position(op)] <= work[block][target + 1]:
            continue
        buffer = origins.root(buffer)
        if target < 0:
            sentence = "Nothing in this block uses {buffer} or an alias of it, so it is freed first."
            step = context.step("early-free", op, sentence, buffer=buffer)
            destination = context.rewriter.first_in(block)
        else:
            sentence = "No alias of {buffer} is used after {last}, so it is freed right there."
            step = context.step("early-free", op, sentence, buffer=buffer, last=block.ops[target])
            destination = context.rewriter.after(block.ops[target])
        destination += moving
        step.moved += moving
        for mover in moving:
            context.rewriter.erase(mover)
        _take_line_of(block.ops[max(target, 0)], moving)


def _take_line_of(neighbour: Op, moved: list[Op]) -> None:
    """A generated op has the line of the op beside it. One that the user wrote keeps its own."""
    for op in (inner for top in moved for inner in top.walk()):
        if op.generated and neighbour.line:
            op.line, op.column = neighbour.line, neighbour.column


def _work_before(block: Block, frees: dict[Op, Value]) -> list[int]:
    """For each position, how many ops above it do more than free."""
    return [0, *accumulate(op not in frees and not is_support(op) for op in block.ops)]


def _helpers(context: PassContext, function: Op, frees: dict[Op, Value]) -> dict[Op, list[Op]]:
    """For each free, the generated ops that serve it alone, such as the one that takes the base buffer."""
    if not any(
        operand.op and operand.op.operands and is_support(operand.op)
        for op in frees
        for operand in op.operands
    ):
        return {op: [] for op in frees}
    uses = Counter([operand for op in context.ops(function) for operand in op.operands])
    return {op: _serving(op, uses) for op in frees}


def _serving(op: Op, uses: Counter[Value]) -> list[Op]:
    found: list[Op] = []
    for operand in op.operands:
        source = operand.op
        if source and source.operands and is_support(source) and source.block is op.block:
            found += [*_serving(source, uses), source] if sum(uses[r] for r in source.results) == 1 else []
    return found
