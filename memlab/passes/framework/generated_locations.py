"""Checks, after each pass, that what it allocated is marked as generated and is not named as the user's."""

from __future__ import annotations

from memlab.ir import Op
from memlab.passes.framework.context import PassContext
from memlab.semantics import GLOBAL, Role


def verify_generated_allocations(context: PassContext, first_new_id: int) -> None:
    """Run this before new values get their final names, while a name of the user's still stands out."""
    for op in [op for op in context.module.walk() if op.id >= first_new_id and op.results]:
        effects = context.contracts.effects(op)
        allocates = effects.fresh and effects.allocator != GLOBAL and effects.role is not Role.CALL
        if allocates and (problem := _problem(op, first_new_id)):
            raise context.refusal(op, f"pass {context.name} made a '{op.name}' that {problem}")


def _problem(op: Op, first_new_id: int) -> str | None:
    if op.generated is None:
        return "is not marked as generated; make it with the context's builder"
    for result in op.results:
        is_wish = not result.name or result.name.startswith("?")
        if result.id < first_new_id or not is_wish:
            return f"takes the name {result!r}, which may be the user's; pass it to the builder as a wish"
    return None
