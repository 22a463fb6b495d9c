"""The `affine` dialect: loops, conditionals and accesses that are given by affine maps."""

from __future__ import annotations

from itertools import accumulate, pairwise

from memlab.ir import Op, Value, attributes
from memlab.ir.syntax import split_list
from memlab.semantics.definition import (
    CHOICE,
    DMA,
    DMA_WAIT,
    HAS_SCOPED_BODY,
    PURE,
    YIELD,
    AffineBound,
    Axis,
    Choice,
    Definition,
    Loop,
    Ops,
)
from memlab.semantics.model import Access, Contract, RegionFlow, Role


def _for(op: Op) -> Loop:
    lower, upper, initial = op.segments()
    low, high = op.attr("lowerBoundMap") or "", op.attr("upperBoundMap") or ""
    step = attributes.integer(op.attr("step") or "1")
    return Loop([Axis(AffineBound(low, lower), AffineBound(high, upper), step)], initial)


def _parallel(op: Op) -> Loop:
    """Each side has one map for all the axes, whose results come in a group for each."""
    from memlab.ir.affine import affine_map

    def bounds(side: str, operands: list[Value]) -> list[AffineBound]:
        groups = pairwise(accumulate(op.integers(f"{side}BoundsGroups"), initial=0))
        return [AffineBound(op.attr(f"{side}BoundsMap") or "", operands, slice(*group)) for group in groups]

    lower = affine_map(op.attr("lowerBoundsMap") or "")
    count = lower.dimensions + lower.symbols
    axes = map(
        Axis, bounds("lower", op.operands[:count]), bounds("upper", op.operands[count:]), op.integers("steps")
    )
    return Loop(list(axes), is_parallel=True, reductions=split_list((op.attr("reductions") or "[]")[1:-1]))


OPS: Ops = {
    "apply min max delinearize_index linearize_index prefetch": PURE,
    "for": Definition(
        Contract(regions=RegionFlow("loop", "segment 2", leading_arguments=1, scopes_stack=True)), loop=_for
    ),
    "if": Definition(CHOICE, choice=lambda op: Choice(op.operands, affine_set=op.attr("condition") or "")),
    "parallel": Definition(HAS_SCOPED_BODY, loop=_parallel),
    "yield": YIELD,
    "load vector_load": Contract(reads=0, role=Role.LOAD, access=Access(0, map="map")),
    "store vector_store": Contract(writes=1, captures=0, role=Role.STORE, access=Access(1, 0, "map")),
    "dma_start": DMA,
    "dma_wait": DMA_WAIT,
}
DIALECTS = {"affine": OPS}
