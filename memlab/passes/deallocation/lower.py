"""`bufferization-lower-deallocations`: each `bufferization.dealloc` becomes guarded `memref.dealloc`s.

Unlike MLIR's, it needs no helper function and no temporaries on the heap, sees through shifted views,
and frees a buffer that is listed twice if either condition holds.

Before:
    %kept = bufferization.dealloc (%a) if (%c) retain (%r)
After:
    %same = arith.cmpi eq, %a_address, %r_address
    scf.if (%c and not %same) { memref.dealloc %a }
    %kept = arith.andi %c, %same
"""

from __future__ import annotations

from functools import partial

from memlab.passes.deallocation.addresses import Addresses
from memlab.passes.deallocation.conditional_free import emit_frees, parts_of
from memlab.passes.framework.builder import stem
from memlab.passes.framework.context import PassContext
from memlab.passes.framework.flags import TRUE
from memlab.semantics import HEAP, Role


def run(context: PassContext) -> None:
    """Lower each dealloc. One with a single buffer and nothing retained needs no comparison.

    Before:
        bufferization.dealloc (%a) if (%true)
        bufferization.dealloc (%b) if (%c)
    After:
        memref.dealloc %a
        scf.if %c { memref.dealloc %b }
    """
    addresses = Addresses(context)
    work = [(f, context.ops_with_role(f, Role.CONDITIONAL_FREE)) for f in context.functions]
    if any(len(op.operands) > 2 for _, ops in work for op in ops):
        addresses.prepare()
    for function, ops in work:
        origins = partial(context.analysis.origins, function)
        for op in ops:
            entries, retained = parts_of(op, context.rewriter.current)
            buffers = [buffer for buffer, _ in entries]
            if retained or len(entries) != 1:
                sentence = "Each of {buffers} is freed once if its condition holds"
                sentence += ", unless it is the allocation of {retained}." if retained else "."
                sentence = sentence if entries else "There is nothing to free, so nothing is retained either."
                step = context.step("compare-and-free", op, sentence, buffers=buffers, retained=retained)
            elif entries[0][1] is TRUE:
                step = context.step("plain-free", op, "{buffer} is always freed here.", buffer=buffers[0])
            else:
                sentence = "{buffer} is freed only if {flag} holds."
                step = context.step("guarded-free", op, sentence, buffer=buffers[0], flag=entries[0][1])
            build = context.before(op, step)
            kept = emit_frees(build, entries, retained, origins, addresses.of, HEAP)
            for result, flag in zip(op.results, kept):
                context.rewriter.replace(result, build.flag(flag, stem(result)))
            context.erase(op, step)
    addresses.routes.finish()
