"""OpenMP's regions and tasks. `ordering.openmp` says which of them wait for which tasks."""

from __future__ import annotations

import re

from memlab.ir import Op, Value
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

TASK, GROUP, WAIT, PARALLEL = "omp.task", "omp.taskgroup", "omp.taskwait", "omp.parallel"
# In the followed form, a parallel region of which one thread runs all.
ONE_THREAD = "omp.parallel.single"
TASK_LOOP = "omp.taskloop"
PRIVATIZER, OUT = "omp.private", "out"
# The groups of a task's operands, since LLVM 20.
_CLAUSES = ("allocate", "allocator", "depend", "final", "if", "in_reduction", "priority", "private", "detach")
_FOLLOWED = ("depend", "final", "if", "priority")


def clause(op: Op, name: str) -> list[Value]:
    """The operands of one clause of a task, and none for any other op."""
    groups = op.segments() if op.name == TASK else []
    return groups[_CLAUSES.index(name)] if len(groups) == len(_CLAUSES) else []


def dependences(op: Op) -> list[tuple[str, Value]]:
    """The kind and the address of each. "inout" orders tasks just as "out" does."""
    kinds = re.findall(r"taskdepend(\w+)", op.attr("depend_kinds") or "")
    addresses = op.operands if op.name == WAIT else clause(op, "depend")
    return [(OUT if kind == "inout" else kind, address) for kind, address in zip(kinds, addresses)]


def _has_other_clauses(op: Op) -> bool:
    return len(op.operands) > sum(len(clause(op, name)) for name in _FOLLOWED)


def _works_on_pointers(op: Op) -> bool:
    if op.name == "omp.atomic.write" and any(value.type.is_buffer for value in op.operands[1:]):
        return True
    return not all(v.type.element.is_integer or v.type.element.is_float for v in op.operands)


def _loop_nest(op: Op) -> Loop:
    count = len(op.operands) // 3
    bounds = (op.operands[i * count : (i + 1) * count] for i in range(3))
    return Loop(list(map(Axis, *bounds)), is_parallel=True, may_descend=True)


_OTHER_CLAUSES = Unfollowed(
    "has a clause that is not followed: allocate, detach, a reduction, or a privatizer with its own code",
    "check the program without that clause",
    _has_other_clauses,
)
_INCLUSIVE = Unfollowed(
    "includes its upper bound, which is not followed",
    "write the loop with an exclusive bound",
    lambda op: op.attr("loop_inclusive") is not None,
    hides_buffers=True,
)
_NO_GROUP = Unfollowed(
    "does not wait for its tasks, which is not followed",
    "leave out nogroup, or write a loop of omp.task",
    lambda op: op.attr("nogroup") is not None,
    may_free=True,
)
_ON_POINTERS = Unfollowed(
    "works on pointers or buffers, which is not followed",
    "check the program with a plain load and store in an omp.critical",
    _works_on_pointers,
    may_free=True,
)
_CANCELS = Unfollowed(
    "may leave its construct early, or discard tasks, which is not followed",
    "check the program with a flag in place of the cancellation",
    may_free=True,
)
# Each thread runs a region of the team, and one of them runs such a region as this.
_BY_SOME_THREAD = RegionFlow("graph", edges=((PARENT, 0), (PARENT, PARENT), (0, PARENT)))

OPS: Ops = {
    "parallel teams": HAS_SCOPED_BODY._replace(reads="all", writes="all"),
    "wsloop distribute simd sections": UPDATES._replace(regions=BODY),
    "taskloop": Definition(UPDATES._replace(regions=BODY), unfollowed=_NO_GROUP),
    "atomic.read atomic.write": Definition(UPDATES, unfollowed=_ON_POINTERS),
    "atomic.update": Definition(UPDATES._replace(regions=BODY), unfollowed=_ON_POINTERS),
    "loop_nest": Definition(HAS_SCOPED_BODY, loop=_loop_nest, unfollowed=_INCLUSIVE),
    "single master masked section": UPDATES._replace(regions=_BY_SOME_THREAD),
    "critical ordered.region atomic.capture": Contract(regions=RegionFlow("once")),
    "taskgroup": Definition(Contract(regions=RegionFlow("once")), unfollowed=_OTHER_CLAUSES),
    "task": Definition(Contract(regions=RegionFlow("once", scopes_stack=True)), unfollowed=_OTHER_CLAUSES),
    "parallel.single": Contract(regions=RegionFlow("once", scopes_stack=True)),
    "taskwait barrier taskyield ordered critical.declare": PURE,
    "cancel cancellation_point": Definition(PURE, unfollowed=_CANCELS),
    "flush": READS,
    "terminator yield": YIELD,
}
DIALECTS = {"omp": OPS}
