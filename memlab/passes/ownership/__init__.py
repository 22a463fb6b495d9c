"""`ownership-based-buffer-deallocation`: gives every allocation one owner at every point, which frees it.

`scope` decides what is managed and what each function's boundary promises. `planner` then walks the
unchanged IR and lists `actions`, and `rewrite` carries them out. docs/passes.md explains the method.
"""

from __future__ import annotations

from typing import Literal

from memlab.errors import Refusal
from memlab.ir import Op
from memlab.passes.context import PassContext
from memlab.passes.faulty_input import refuse_faults
from memlab.passes.ownership.boundary import plan_returns
from memlab.passes.ownership.planner import Planner
from memlab.passes.ownership.rewrite import Rewrite
from memlab.passes.ownership.scope import Scope, decide_scope
from memlab.passes.ownership.state import Plan


def run(
    context: PassContext,
    private_function_dynamic_ownership: Literal[True, False, "auto"] = False,
    return_policy: Literal["clone", "assert"] = "clone",
    verify_function_boundary_abi: bool = True,
) -> None:
    def scope_of(context: PassContext) -> Scope | None:
        return decide_scope(context, private_function_dynamic_ownership, clones=return_policy == "clone")

    def rewrite(scope: Scope, plans: list[Plan]) -> None:
        for plan in plans:
            plan_returns(scope, plan, return_policy, verify_function_boundary_abi)
        Rewrite(scope).apply(plans)

    def is_proved_on_a_copy() -> bool:
        trial = scope_of(context.on_copy())
        try:
            if trial:
                rewrite(trial, _plan(trial))
        except Refusal:
            return False
        return trial is not None and trial.is_proved()

    context.refuse_unknown_ops()
    scope = scope_of(context)
    if scope is None:
        return
    plans = _plan(scope)
    doubts = {op for plan in plans for op in plan.doubtful_frees}
    if doubts and not is_proved_on_a_copy():
        scope.take_over_frees(doubts)
        plans = _plan(scope)
    rewrite(scope, plans)
    if scope.input_has_frees:
        context.commit()
        refuse_faults(context, context.check(), why="it cannot add the missing frees without this fault")
        doubt = next((op for plan in plans for op in (*plan.doubtful_frees, *plan.doubtful_addresses)), None)
        if doubt and not scope.is_proved():
            message = f"a buffer leaks on some paths, and what '{doubt.name}' does with it cannot be followed"
            raise context.refusal(doubt, message)


def _plan(scope: Scope) -> list[Plan]:
    plans: list[Plan] = []
    for allocator in scope.allocators:
        planned: dict[Op, Plan] = {}
        for function in scope.functions:
            Planner(scope, function, allocator, planned).run()
        plans += (planned[function] for function in scope.context.functions)
    return plans
