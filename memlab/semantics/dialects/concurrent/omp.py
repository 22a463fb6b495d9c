"""OpenMP's regions and tasks. `ordering.openmp` says which of them wait for which tasks."""

from __future__ import annotations

from memlab.ir import Op
from memlab.semantics.definition import (
    BODY,
    HAS_SCOPED_BODY,
    PURE,
    READS,
    UPDATES,
    YIELD,
    Axis,
    Definition,
    Loop,
    Ops,
    Unfollowed,
)
from memlab.semantics.model import PARENT, Contract, RegionFlow

TASK = "omp.task"


def _loop_nest(op: Op) -> Loop:
    count = len(op.operands) // 3
    bounds = (op.operands[i * count : (i + 1) * count] for i in range(3))
    return Loop(list(map(Axis, *bounds)), is_parallel=True)


_CLAUSES = Unfollowed(
    "has clauses, such as depend or if, whose effect on the order of tasks is not followed",
    "order the tasks with omp.taskwait or omp.taskgroup",
    lambda op: bool(op.operands),
)
_INCLUSIVE = Unfollowed(
    "includes its upper bound, which is not followed",
    "write the loop with an exclusive bound",
    lambda op: op.attr("loop_inclusive") is not None,
    hides_buffers=True,
)
# Each thread runs a region of the team, and one of them runs such a region as this.
_BY_SOME_THREAD = RegionFlow("graph", edges=((PARENT, 0), (PARENT, PARENT), (0, PARENT)))

OPS: Ops = {
    "parallel teams wsloop distribute simd sections": UPDATES._replace(regions=BODY),
    "loop_nest": Definition(HAS_SCOPED_BODY, loop=_loop_nest, unfollowed=_INCLUSIVE),
    "single master masked section": UPDATES._replace(regions=_BY_SOME_THREAD),
    "critical ordered.region": Contract(regions=RegionFlow("once")),
    "taskgroup": Definition(Contract(regions=RegionFlow("once")), unfollowed=_CLAUSES),
    "task": Definition(Contract(regions=RegionFlow("once", scopes_stack=True)), unfollowed=_CLAUSES),
    "taskwait": Definition(PURE, unfollowed=_CLAUSES),
    "barrier taskyield critical.declare": PURE,
    "flush": READS,
    "terminator yield": YIELD,
}
DIALECTS = {"omp": OPS}
