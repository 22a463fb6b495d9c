"""`reuse-buffers`: a register allocator for buffers, over IR that already has its frees.

First an op's output takes over an input that dies there, if the op's contract allows. Then a new buffer
takes over a dead one of its size, unless keeping that alive until then would raise the peak.
"""

from __future__ import annotations

from collections.abc import Iterator

from memlab.ir import Op, Value
from memlab.ir.types import dense_strides
from memlab.passes.framework.context import PassContext
from memlab.passes.framework.steps import Step
from memlab.passes.planning.promises import promised_buffers
from memlab.passes.planning.simple_allocations import (
    SimpleAllocation,
    alignment_of,
    find_simple_allocations,
    is_static_allocation,
)
from memlab.semantics import GLOBAL, STACK, Role
from memlab.semantics.selectors import buffers

# How many allocations and frees may lie between a buffer's death and its reuse. It keeps the search linear.
_LONGEST_WAIT = 200


def run(context: PassContext) -> None:
    context.refuse_unknown_ops()
    for rewrite in (_Reuse.in_place, _Reuse.dead_buffers):
        promised = promised_buffers(context.analysis)
        for function in context.functions:
            rewrite(_Reuse(context, function, promised))
        context.commit()


class _Reuse:
    def __init__(self, context: PassContext, function: Op, promised: set[Value]) -> None:
        self._context = context
        self._promised = promised
        self._function = function
        self._origins = context.analysis.origins(function)
        self._simple, self._intervals = find_simple_allocations(context, function, promised)
        self._storage: dict[Value, SimpleAllocation] = {}  # where each merged buffer now lives

    def in_place(self) -> None:
        """Let an op's output use the memory of an input whose last use is that op.

        Before:
            %b = memref.alloc()
            linalg.exp ins(%a) outs(%b)
            memref.dealloc %a
        After:
            linalg.exp ins(%a) outs(%a)  // %a replaces %b from here on
        """
        contracts, root = self._context.contracts, self._origins.root
        used: set[Value] = set()  # buffers that some op has named, other than to take a view of them
        first_named: dict[Value, Op] = {}
        for op in self._context.ops(self._function):
            effects = contracts.effects(op)
            if not effects.touches_buffers:
                continue
            for output, source in self._permitted_pairs(op):
                old, new = self._simple.get(root(source)), root(output)
                first_use = first_named.get(new, op)
                if old and new not in used and self._may_take_over(op, source, output, first_use):
                    sentence = (
                        "{op} is the last use of {old} and may work in place, so {new} takes its memory."
                    )
                    step = self._context.step("in-place", op, sentence, op=op, old=old.buffer, new=new)
                    self._merge(old, new, step, first_use)
                    if effects.role is Role.COPY:
                        self._context.erase(op, step)
                    break
            for operand in op.operands:
                if operand.type.is_buffer:
                    first_named.setdefault(root(operand), op)
                    if effects.writes or effects.reads or len(effects.views) != 1:
                        used.add(root(operand))

    def _permitted_pairs(self, op: Op) -> Iterator[tuple[Value, Value]]:
        effects = self._context.contracts.effects(op)
        permitted = effects.contract.in_place
        for output, selector in (permitted(op) if callable(permitted) else permitted).items():
            inputs = buffers(selector, op, op.operands)
            for i in inputs if output < len(op.operands) else ():
                # Any other operand that overlaps the two would see elements change under it.
                source, target = op.operands[i], op.operands[output]
                keys = self._origins.local_keys(source) | self._origins.local_keys(target)
                same = {output, *(j for j in inputs if op.operands[j] is source)}
                others = (v for j, v in enumerate(op.operands) if j not in same)
                inner = (v for nested in op.walk()[1:] for v in nested.operands)
                if not any(keys & self._origins.local_keys(v) for v in (*others, *inner)):
                    yield target, source

    def _may_take_over(self, op: Op, source: Value, output: Value, first_use: Op) -> bool:
        old, new = self._simple[self._origins.root(source)], self._origins.root(output)
        if new is old.buffer or new in self._promised:
            return False
        if not (new.op and is_static_allocation(new.op, self._context.contracts)):
            return False
        if not (op.block is old.op.block is new.block is first_use.block) or source.type is not output.type:
            return False
        about, position = source.type.shaped, self._intervals.position
        is_whole = not about.layout and about.total_bytes == old.size == new.type.shaped.total_bytes
        return (
            is_whole
            and not self._origins.shifted & {source, output}
            and self._fits(old, new)
            and position(old.op) < position(first_use)
            and self._intervals.last_use(op.block, [old.buffer]) == position(op)
        )

    def _fits(self, old: SimpleAllocation, new: Value) -> bool:
        """Whether `new` can use the memory of `old`: with the same type, or through a safe cast."""
        storage = self._storage.get(old.buffer, old).buffer
        # A buffer that leaves its block is freed under its own name, so it cannot be a cast.
        # The size of a cast is no affine symbol, as that of an allocation is.
        may_cast = new in self._simple and new.block.region.op is self._function
        return storage.type is new.type or (may_cast and _size_class(storage) == _size_class(new))

    def _merge(self, old: SimpleAllocation, new: Value, step: Step, first_use: Op) -> None:
        context = self._context
        storage = self._storage[new] = self._storage.get(old.buffer, old)
        assert new.op is not None
        if alignment_of(new.op) > alignment_of(storage.op):
            storage.op.set_attr("alignment", new.op.attr("alignment"))
        replacement = storage.buffer
        if replacement.type is not new.type:
            shape = new.type.shaped.shape or ()
            extents = ([0], [size or 0 for size in shape], [stride or 0 for stride in dense_strides(shape)])
            build = context.before(first_use, step)
            replacement = build.view("memref.reinterpret_cast", replacement, new.type, *extents)
            replacement.name = new.name
        context.rewriter.replace(new, replacement)
        context.erase(new.op, step)
        context.erase(old.free, step)
        if new in self._simple:
            free = next(op for op in self._simple[new].free.walk() if context.contracts.effects(op).frees)
            free.operands = [storage.buffer, *free.operands[1:]]

    def dead_buffers(self) -> None:
        """Replace an allocation by a buffer of its size that was freed earlier in the block.

        Before:
            memref.dealloc %a
            %b = memref.alloc()
            func.call @work(%b)
            memref.dealloc %b
        After:
            func.call @work(%a)
            memref.dealloc %a
        """
        for block in dict.fromkeys(simple.op.block for simple in self._simple.values()):
            events = {op: simple for simple in self._of_block(block.ops) for op in (simple.op, simple.free)}
            stretch: list[tuple[Op, SimpleAllocation]] = []
            for op in block.ops:
                if op in events:
                    stretch.append((op, events[op]))
                elif self._may_allocate(op):
                    self._reuse_within(stretch)
                    stretch = []
            self._reuse_within(stretch)

    def _of_block(self, ops: list[Op]) -> list[SimpleAllocation]:
        return [self._simple[op.results[0]] for op in ops if op.results and op.results[0] in self._simple]

    def _may_allocate(self, op: Op) -> bool:
        every = map(self._context.contracts.effects, op.walk())
        return any(e.role is Role.CALL or (e.fresh and e.allocator not in (STACK, GLOBAL)) for e in every)

    def _reuse_within(self, stretch: list[tuple[Op, SimpleAllocation]]) -> None:
        """Reuse buffers within a run of ops that allocates nothing else, so that its peak is known."""
        live, total = [], 0
        for op, simple in stretch:
            total += simple.size if op is simple.op else -simple.size
            live.append(total)
        peak = max([0, *live])
        dead: dict[object, list[tuple[int, SimpleAllocation]]] = {}
        for now, (op, simple) in enumerate(stretch):
            waiting = dead.setdefault(_size_class(simple.buffer), [])
            if op is not simple.op:
                waiting.append((now, simple))
            elif (
                waiting
                and self._fits(waiting[-1][1], simple.buffer)
                and now - waiting[-1][0] <= _LONGEST_WAIT
                and max(live[waiting[-1][0] : now]) + simple.size <= peak
            ):
                died, old = waiting.pop()
                live[died:now] = [bytes_ + simple.size for bytes_ in live[died:now]]
                sentence = "{new} fits the dead {old}, and takes its memory without raising the peak."
                step = self._context.step(
                    "reuse-dead-buffer", op, sentence, old=old.buffer, new=simple.buffer
                )
                self._merge(old, simple.buffer, step, op)


def _size_class(buffer: Value) -> object:
    about = buffer.type.shaped
    return about.element, about.element_count, about.space
