"""Ways in which a pass can break a program that no replay shows. They leave a stage undecided."""

from __future__ import annotations

from memlab.program import Program
from memlab.semantics import GLOBAL


def parallel_owners(program: Program) -> dict[int, list[int]]:
    """The ids of the ops around each allocation whose bodies may run in parallel, by its own id."""
    effects = program.contracts.effects
    return {
        op.id: [o.id for o in op.ancestors() if (flow := effects(o).contract.regions) and flow.kind == "body"]
        for op in program.module.walk()
        if effects(op).fresh and effects(op).allocator != GLOBAL
    }


def newly_shared(before: dict[int, list[int]], after: dict[int, list[int]], program: Program) -> str:
    """Says which buffer has left a parallel body that is still there, or is "" if none has."""
    left = [
        (op_id, owner)
        for op_id, owners in after.items()
        for owner in before.get(op_id, ())
        if owner not in owners
    ]
    ops = {op.id: op for op in program.module.walk()} if left else {}
    for op_id, owner in left:
        if owner in ops:
            return (
                f"the iterations of {ops[owner].name} now share {ops[op_id].results[0]!r}, and may race on it"
            )
    return ""
