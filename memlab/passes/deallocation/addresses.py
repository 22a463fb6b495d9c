"""The address by which to recognise a buffer's allocation at run time.

That is its aligned pointer, unless it may be a `memref.view`, whose pointer is shifted. Then the address of
the unshifted buffer travels alongside it, through each select, branch, region and private call.

Before:
    %r = arith.select %c, %view_of_a, %b
After:
    %r = arith.select %c, %view_of_a, %b
    %r_address = arith.select %c, %a_address, %b_address
"""

from __future__ import annotations

from memlab.errors import Refusal
from memlab.ir import INDEX, Value
from memlab.passes.deallocation.companions import Companions, Routes
from memlab.passes.framework.builder import Builder
from memlab.passes.framework.context import PassContext


class Addresses(Companions):
    word = "address"
    sentence = "{value} may be a shifted view, so the address of its allocation travels with it."

    def __init__(self, context: PassContext) -> None:
        super().__init__(Routes(context, context.analysis), INDEX, set())

    def prepare(self) -> None:
        """Analyse now, before any signature or block has grown."""
        analysis, effects = self.routes.analysis, self.routes.context.contracts.effects
        functions = analysis.calls.ops
        if any(effects(op).contract.shifts for ops in functions.values() for op in ops):
            self.accompanied = self.routes.downstream(v for f in functions for v in analysis.flow(f).shifting)

    def make(self, build: Builder, buffer: Value) -> Value:
        return build.address(buffer)

    def refusal(self, buffer: Value) -> Refusal:
        message = f"{buffer!r} may be a shifted view, and its allocation cannot be told at run time"
        return self.routes.context.refusal(buffer, message)
