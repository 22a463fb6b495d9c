"""The built-in uses of the ownership pass's two hooks."""

from __future__ import annotations

from typing import Any

from memlab.ir import Op


def select_indicator(op: Op, indicators: Any) -> Any:
    """The result holds a buffer exactly when the operand that was chosen does."""
    condition, if_true, if_false = op.operands
    return indicators.select(condition, indicators.of(if_true), indicators.of(if_false))


def deallocate_at_conditional_branch(op: Op, state: Any) -> None:
    """Each side's frees stand before the branch under its condition, so no edge needs a new block."""
    taken = state.flag(op.operands[0])
    state.leave(successor=0, when=taken)
    state.leave(successor=1, when=~taken)
