"""`expand-realloc`: a reallocation becomes a choice between growing into a new buffer and keeping the old.

Before:
    %new = memref.realloc %old(%size)
After:
    %new = scf.if (%old_size < %size) {
      %grown = memref.alloc(%size)
      memref.copy %old, %prefix_of_grown
      memref.dealloc %old  // with emit-deallocs
      scf.yield %grown
    } else {
      %shrunk = memref.reinterpret_cast %old to sizes: [%size]
      scf.yield %shrunk
    }
"""

from __future__ import annotations

from memlab.analysis.flow import MANUALLY_FREED
from memlab.ir import I1, Op, Value
from memlab.ir.types import strided_layout
from memlab.passes.deallocation.faulty_input import refuse_faults
from memlab.passes.framework.builder import Builder
from memlab.passes.framework.context import PassContext
from memlab.semantics import HEAP, MANUAL, Role
from memlab.semantics.dialects import allocation_sizes
from memlab.semantics.predicates import Predicate


def run(context: PassContext, emit_deallocs: bool = True) -> None:
    every = (op for function in context.functions for op in context.ops_with_role(function, Role.REALLOC))
    # A user's op has no known size. It stays, as an op that frees one buffer and allocates another.
    reallocs = [op for op in every if allocation_sizes(op)]
    if reallocs and not emit_deallocs:
        # Without the free that each one stands for, a second free of its source would go unnoticed.
        frees = sum(
            bool(context.contracts.effects(op).frees) for f in context.functions for op in context.ops(f)
        )
        if frees > len(reallocs):
            refuse_faults(context, context.check().faults, ("double-free", "use-after-free"))
    must_free = set(reallocs) if emit_deallocs else _of_manual_buffers(context, reallocs)
    for op in reallocs:
        _expand(context, op, op in must_free)


def _of_manual_buffers(context: PassContext, reallocs: list[Op]) -> set[Op]:
    """Return the reallocs whose source may be manually managed, since no later pass would free it."""
    if not reallocs or not any(op.attr(MANUAL) is not None for op in context.module.walk()):
        return set()
    origins = {op: context.analysis.origins_of(op.operands[0]) for op in reallocs}
    found = {op for op, sources in origins.items() if any(o.kind == MANUALLY_FREED for o in sources)}
    return found | {
        op for op, sources in origins.items() if found and any(o.value.op in origins for o in sources)
    }


def _expand(context: PassContext, op: Op, free_old: bool) -> None:
    """Expand one realloc. If both sizes are static, only the branch that is taken is emitted.

    Before:
        %new = memref.realloc %old : memref<8xf32> to memref<4xf32>
    After:
        %shrunk = memref.reinterpret_cast %old to sizes: [4]
        %new = memref.cast %shrunk
    """
    old, result = op.operands[0], op.results[0]
    sentence = (
        "{result} is a new buffer with the contents of {old} if it has to grow, and {old} itself if not."
    )
    step = context.step("expand-realloc", op, sentence, result=result, old=old)
    build = context.before(op, step)
    (old_size,) = build.sizes(old)
    (new_size,) = allocation_sizes(op) or []

    def grow(build: Builder) -> Value:
        new = build.allocate(result.type, [new_size], "grown", op.attr("alignment"))
        prefix_type = old.type.shaped._replace(layout=strided_layout([1], 0)).type
        prefix = build.view("memref.subview", new, prefix_type, [0], [old_size], [1], wish="prefix")
        build.op("memref.copy", [old, prefix])
        if free_old:
            build.free(old, HEAP)
        return new

    def keep(build: Builder) -> Value:
        return build.view("memref.reinterpret_cast", old, result.type, [0], [new_size], [1], wish="shrunk")

    if isinstance(old_size, int) and isinstance(new_size, int):
        # The new buffer must not take the user's name, so a cast keeps it.
        choice = build.op("memref.cast", [grow(build) if old_size < new_size else keep(build)])
    else:
        sizes = [build.index(old_size), build.index(new_size)]
        grows = build.value("arith.cmpi", sizes, I1, Predicate.ULT.properties, "grows")
        choice = build.choose(grows, grow, keep)
    choice.results, result.owner = [result], choice
    context.erase(op, step)
