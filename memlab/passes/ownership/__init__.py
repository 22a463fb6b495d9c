"""`ownership-based-buffer-deallocation`: gives every allocation one owner at every point, which frees it.

`scope` decides what is managed and what each function's boundary promises. `planner` then walks the
unchanged IR and lists `actions`, and `rewrite` carries them out. docs/passes.md explains the method.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

from memlab.errors import Refusal
from memlab.ir import Op, Value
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
    verify_bounds: bool = False,
) -> None:
    def scope_of(context: PassContext, bounds: bool = False) -> Scope | None:
        return decide_scope(context, private_function_dynamic_ownership, return_policy == "clone", bounds)

    def rewrite(scope: Scope, plans: list[Plan]) -> None:
        for plan in plans:
            plan_returns(scope, plan, return_policy, verify_function_boundary_abi)
        Rewrite(scope).apply(plans)

    def is_proved_on_a_copy(plan: Callable[[Scope], list[Plan]]) -> bool:
        trial = scope_of(context.on_copy())
        try:
            if trial:
                rewrite(trial, plan(trial))
        except Refusal:
            return False
        return trial is not None and trial.is_proved()

    context.refuse_unknown_ops()
    scope = scope_of(context, verify_bounds)
    if scope is None:
        return
    # Where the input may free a leaking buffer, the way that changes the least comes first.
    for plan in (_plan, _plan_following_frees):
        plans = plan(scope)
        if not _doubts(plans) or is_proved_on_a_copy(plan):
            break
    else:
        scope.take_over_frees(_doubts(plans))
        plans = _plan_following_frees(scope)
    rewrite(scope, plans)
    if scope.input_has_frees:
        context.commit()
        refuse_faults(
            context, context.check().faults, why="it cannot add the missing frees without this fault"
        )
        doubt = next((op for plan in plans for op in (*plan.doubtful_frees, *plan.doubtful_addresses)), None)
        if doubt and not scope.is_proved():
            message = f"a buffer leaks on some paths, and what '{doubt.name}' does with it cannot be followed"
            raise context.refusal(doubt, message)


def _doubts(plans: list[Plan]) -> dict[Op, list[Value]]:
    doubts: dict[Op, list[Value]] = {}
    for plan in plans:
        for op, owners in plan.doubtful_frees.items():
            doubts.setdefault(op, []).extend(owners)
    return doubts


def _plan_following_frees(scope: Scope) -> list[Plan]:
    plans = _plan(scope)
    while scope.follow_frees(_doubts(plans)):
        plans = _plan(scope)
    return plans


def _plan(scope: Scope) -> list[Plan]:
    plans: list[Plan] = []
    for allocator in scope.allocators:
        planned: dict[Op, Plan] = {}
        for function in scope.functions:
            Planner(scope, function, allocator, planned).run()
        plans += (planned[function] for function in scope.context.functions)
    return plans
