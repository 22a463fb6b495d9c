"""The `cf` dialect: branches between blocks."""

from __future__ import annotations

from typing import Any

from memlab.ir import Op
from memlab.semantics.definition import Definition, Ops, by_cases, by_condition
from memlab.semantics.model import Contract, Role


def _deallocate_at_conditional_branch(op: Op, state: Any) -> None:
    """Each side's frees stand before the branch under its condition, so no edge needs a new block."""
    taken = state.flag(op.operands[0])
    state.leave(successor=0, when=taken)
    state.leave(successor=1, when=~taken)


OPS: Ops = {
    "br": Contract(role=Role.BRANCH),
    "switch": Definition(Contract(role=Role.BRANCH), choice=by_cases("case_values")),
    "cond_br": Definition(
        Contract(role=Role.BRANCH, deallocate=_deallocate_at_conditional_branch), choice=by_condition
    ),
    "assert": Contract(role=Role.ASSERT),
}
DIALECTS = {"cf": OPS}
