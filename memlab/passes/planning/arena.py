"""`plan-arena`: static buffers become views of one allocation, and overlap where their lives do not.

Before:
    %a = memref.alloc() : memref<16xf32>
    memref.dealloc %a
    %b = memref.alloc() : memref<8xf32>
    memref.dealloc %b
After:
    %arena = memref.alloc() : memref<64xi8>
    %a = memref.view %arena[%c0][]
    %b = memref.view %arena[%c0][]
    memref.dealloc %arena
"""

from __future__ import annotations

from memlab.ir import I1, INDEX, Op, Type, Value
from memlab.passes.framework.context import PassContext
from memlab.passes.planning.packing import ArenaSlot, arena_size, lower_bound, pack
from memlab.passes.planning.promises import promised_buffers
from memlab.passes.planning.simple_allocations import SimpleAllocation, alignment_of, find_simple_allocations
from memlab.semantics import HEAP

_MALLOC_ALIGNMENT = 16


def run(context: PassContext) -> None:
    context.refuse_unknown_ops()
    promised = promised_buffers(context.analysis)
    for function in context.functions:
        found = find_simple_allocations(context, function, promised)[0].values()
        members = [s for s in found if _suits_an_arena(s.buffer) and _runs_alone(context, s.op, function)]
        if len(members) > 1:
            _plan(context, function, members)


def _suits_an_arena(buffer: Value) -> bool:
    """Small tables of flags and addresses stay apart, where the checker can follow what they hold."""
    about = buffer.type.shaped
    is_table = (
        about.element in (I1, INDEX) and len(about.shape or ()) == 1 and (about.element_count or 0) <= 256
    )
    return not about.space and not is_table


def _runs_alone(context: PassContext, op: Op, function: Op) -> bool:
    """Whether no op around this one may run it in parallel, so that each thread would need its own buffer."""
    for outer in op.ancestors():
        if outer is function:
            break
        flow = context.contracts.effects(outer).contract.regions
        if flow is None or flow.kind == "body" or outer.dialect not in ("scf", "affine", "memref"):
            return False
    return True


def _plan(context: PassContext, function: Op, members: list[SimpleAllocation]) -> None:
    position = {op: i for i, op in enumerate(context.ops(function))}
    slots = [ArenaSlot(position[m.op], position[m.free], m.size, _alignment(m)) for m in members]
    offsets = pack(slots)
    size = arena_size(slots, offsets)
    sentence = (
        "The arena of {function} holds {count} buffers in {size} bytes; "
        "the lower bound is {bound} bytes, and apart they take {total}."
    )
    total = sum(slot.size for slot in slots)
    facts = {"count": len(slots), "size": size, "bound": lower_bound(slots), "total": total}
    step = context.step("arena", function, sentence, function=function, **facts)
    first = _outermost(members[0].op, function)
    last = _outermost(max((member.free for member in members), key=position.__getitem__), function)
    entry = function.regions[0].blocks[0]
    build = context.before(first if first.block is last.block else entry.ops[0], step)
    alignment = max(slot.alignment for slot in slots)
    attribute = f"{alignment} : i64" if alignment > _MALLOC_ALIGNMENT else None
    arena = build.allocate(Type(f"memref<{size}xi8>"), [size], "arena", attribute)
    if first.block is last.block:
        context.after(last, step).free(arena, HEAP)
    else:
        for end in context.analysis.flow(function).returns:
            context.before(end, step).free(arena, HEAP)
    for member, offset in zip(members, offsets):
        sentence = (
            "{buffer} takes bytes {offset} to {end} of the arena, which nothing else uses while it lives."
        )
        step = context.step(
            "arena-slot", member.op, sentence, buffer=member.buffer, offset=offset, end=offset + member.size
        )
        build = context.before(member.op, step)
        view = build.op("memref.view", [arena, build.constant(offset)])
        view.results, member.buffer.owner = [member.buffer], view
        context.erase(member.op, step)
        context.erase(member.free, step)


def _alignment(member: SimpleAllocation) -> int:
    element_size = member.buffer.type.element.bytes or 1
    natural = element_size & -element_size  # the largest power of two that divides it
    return max(alignment_of(member.op), _MALLOC_ALIGNMENT, natural)


def _outermost(op: Op, function: Op) -> Op:
    return next(outer for outer in (op, *op.ancestors()) if outer.parent is function)
