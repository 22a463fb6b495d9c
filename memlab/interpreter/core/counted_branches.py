"""Finds the counted loops among a region's blocks that only compute, and lets a run skip to their last trip.

That is what a lifetimes-only run does with an `scf.for`, and these are what one is lowered to.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from memlab.interpreter.core.backward_slice import Relevance
from memlab.interpreter.core.cycles import Cycle, Cycles
from memlab.interpreter.records.values import Env, Unknown
from memlab.ir import Block, Op, Value
from memlab.semantics import Contracts, Role
from memlab.semantics.dialects import predicate_of
from memlab.semantics.flow import successor_operands
from memlab.semantics.predicates import Predicate


class CountedLoop(NamedTuple):
    """`counter` goes up by `step` while it is below `end`. `used` and `written` are buffers from outside."""

    counter: Value
    end: Value
    step: Value
    used: Sequence[Value]
    written: Sequence[Value]

    def skip_to_last_trip(self, branch: Op, env: Env) -> None:
        """Call it once the header has its arguments. With a buffer that has ended, every trip must run."""
        now, end, step = env[self.counter], env[self.end], env[self.step]
        if not (type(now) is type(end) is type(step) is int and step > 0 and now + step < end):
            return
        if end + step >> self.counter.type.integer_bits - 1 > 0:
            return  # the counter may wrap
        if any(env[buffer].allocation.ended is not None for buffer in self.used):
            return
        unknown = Unknown(branch)
        env.update(dict.fromkeys(self.counter.block.args, unknown))
        env[self.counter] = now + (end - now - 1) // step * step
        for buffer in self.written:
            env[buffer].allocation.unknown = unknown


def counted_loops(cycles: Cycles, contracts: Contracts, relevance: Relevance) -> dict[Op, CountedLoop]:
    """The loops, each under the branch that goes back to its header."""
    found: dict[Op, CountedLoop] = {}

    def search(parts: Sequence[Block | Cycle]) -> bool:
        """Whether all the loops among these are such."""
        are_all_counted = True
        for header, blocks, inner in (part for part in parts if isinstance(part, Cycle)):
            inside, loop = set(blocks), None
            latches = [block for block in cycles.ways_in[header] if block in inside] if header else []
            if search(inner) and header and len(latches) == 1:
                loop = _counted(header, latches[0], inside, contracts, relevance)
            if loop:
                found[latches[0].ops[-1]] = loop
            are_all_counted &= loop is not None
        return are_all_counted

    search(cycles.parts)
    return found


def _counted(
    header: Block, latch: Block, inside: set[Block], contracts: Contracts, relevance: Relevance
) -> CountedLoop | None:
    test = header.ops[-1].operands[0].op if len(header.successors) == 2 else None
    leaves = [block for block in inside if not inside.issuperset(block.successors)]
    if not test or predicate_of(test) is not Predicate.SLT or leaves != [header] or len(latch.successors) > 1:
        return None
    counter, end = test.operands
    if counter.owner is not header or header.successors[0] not in inside:
        return None
    advance = successor_operands(latch.ops[-1])[0][counter.index].op
    if not advance or advance.name != "arith.addi" or advance.operands[0] is not counter:
        return None
    step, carried = advance.operands[1], [value for value in header.args if value is not counter]
    are_fixed = all(v.block not in inside or (v.op and v.op.name == "arith.constant") for v in (end, step))
    ops = [op for block in inside for op in block.ops]
    if not are_fixed or any(map(relevance.matters, carried)) or any(v.type.is_buffer for v in carried):
        return None
    if not all(_only_computes(op, contracts, relevance) for op in ops):
        return None
    used = {v for op in ops for v in op.operands if v.type.is_buffer and v.block not in inside}
    written = {_viewed(op.operands[i], inside) for op in ops for i in contracts.effects(op).writes}
    return CountedLoop(counter, end, step, list(used), list(written))


def _only_computes(op: Op, contracts: Contracts, relevance: Relevance) -> bool:
    effects = contracts.effects(op)
    if op.regions or not effects.declared or effects.role in (Role.CALL, Role.ASSERT, Role.ADDRESS):
        return False
    if effects.frees or effects.captures or (effects.writes and relevance.matters(op)):
        return False
    if op.successors:
        return not effects.touches_buffers
    return effects.views == tuple((i, 0) for i, result in enumerate(op.results) if result.type.is_buffer)


def _viewed(buffer: Value, inside: set[Block]) -> Value:
    while buffer.op and buffer.block in inside:
        buffer = buffer.op.operands[0]
    return buffer
