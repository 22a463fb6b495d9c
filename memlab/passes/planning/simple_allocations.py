"""Static heap buffers whose whole life lies in one block: the ones that reuse and arenas can move."""

from __future__ import annotations

from typing import NamedTuple

from memlab.analysis.intervals import Intervals
from memlab.ir import Op, Value, attributes
from memlab.passes.deallocation.early_frees import freed_by
from memlab.passes.framework.context import PassContext
from memlab.passes.framework.flags import TRUE, flag_of
from memlab.semantics import HEAP, MANUAL, Contracts, Role


class SimpleAllocation(NamedTuple):
    buffer: Value
    op: Op
    free: Op  # in the block of `op`; it may be a guard that is always true
    size: int


def is_static_allocation(op: Op, contracts: Contracts) -> bool:
    """Whether all that the op does is to allocate one dense heap buffer of a known size."""
    effects = contracts.effects(op)
    if not effects.fresh or effects.role is not Role.PLAIN or effects.allocator != HEAP or op.operands:
        return False
    if not op.results[0].type.is_memref:
        return False
    about = op.results[0].type.shaped
    is_builtin = op.name not in contracts.declared and op.attr(MANUAL) is None
    return is_builtin and not about.layout and bool(about.total_bytes) and not about.element.is_buffer


def alignment_of(op: Op) -> int:
    return attributes.integer(op.attr("alignment") or "1")


def find_simple_allocations(
    context: PassContext, function: Op, promised: set[Value]
) -> tuple[dict[Value, SimpleAllocation], Intervals]:
    """The allocations that are not `promised`, in text order, and all uses other than by their frees."""
    contracts, origins = context.contracts, context.analysis.origins(function)
    frees: dict[object, list[tuple[Op, Value]]] = {}
    for op, value in origins.flow.freed:
        for key in origins.local_keys(value):
            frees.setdefault(key, []).append((op, value))
    found = {}
    for op in context.ops(function):
        if is_static_allocation(op, contracts) and len(candidates := frees.get(op.results[0], [])) == 1:
            free, value = candidates[0]
            is_certain = origins.root(value) is op.results[0] and _is_unconditional(free, contracts)
            if free.block is not op.block and free.parent and _always_runs(free.parent, free, contracts):
                free = free.parent
            if free.block is op.block and is_certain:
                size = op.results[0].type.shaped.total_bytes or 0
                found[op.results[0]] = SimpleAllocation(op.results[0], op, free, size)
    intervals = Intervals(origins, contracts, {simple.free for simple in found.values()})
    usable = {
        buffer: simple
        for buffer, simple in found.items()
        if buffer not in promised
        and intervals.is_traceable([buffer])
        and origins.local_keys(buffer) == {buffer}
    }
    return usable, intervals


def _is_unconditional(free: Op, contracts: Contracts) -> bool:
    if freed_by(free, contracts) is None:
        return False
    return contracts.effects(free).role is not Role.CONDITIONAL_FREE or flag_of(free.operands[1]) is TRUE


def _always_runs(guard: Op, free: Op, contracts: Contracts) -> bool:
    if freed_by(guard, contracts) is None or len(guard.operands) != 1:
        return False
    return flag_of(guard.operands[0]) is TRUE and free.block.region is guard.regions[0]
