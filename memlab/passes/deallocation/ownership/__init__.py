"""`ownership-based-buffer-deallocation`: gives every allocation one owner at every point, which frees it.

`needs` finds what the input's own frees leave undone, and `scope` decides what is managed and what each
function's boundary promises. `planner` then walks the unchanged IR and lists `actions`, and `rewrite` carries
them out. docs/passes.md explains the method.

Before:
    %a = memref.alloc()
    %r = arith.select %c, %a, %argument
    func.call @work(%r)
    return
After:
    %a = memref.alloc()
    %r = arith.select %c, %a, %argument
    func.call @work(%r)
    bufferization.dealloc (%a) if (%true)
    return
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import chain
from typing import Literal

from memlab.errors import Refusal
from memlab.ir import Op, Value
from memlab.passes.deallocation.asynchronous_frees import free_after_pending_work
from memlab.passes.deallocation.faulty_input import refuse_faults
from memlab.passes.deallocation.ownership.actions import Plan
from memlab.passes.deallocation.ownership.boundary import plan_returns
from memlab.passes.deallocation.ownership.needs import Gaps, find_needs, is_complete
from memlab.passes.deallocation.ownership.planner import Planner
from memlab.passes.deallocation.ownership.rewrite import Rewrite
from memlab.passes.deallocation.ownership.scope import Scope, decide_scope
from memlab.passes.framework.context import PassContext


def run(
    context: PassContext,
    private_function_dynamic_ownership: Literal[True, False, "auto"] = False,
    return_policy: Literal["clone", "assert"] = "clone",
    verify_function_boundary_abi: bool = True,
    verify_bounds: bool = False,
) -> None:
    def scope_of(context: PassContext) -> Scope:
        return decide_scope(context, gaps, private_function_dynamic_ownership, return_policy == "clone")

    def rewrite(scope: Scope, plans: list[Plan]) -> None:
        for plan in plans:
            plan_returns(scope, plan, return_policy, verify_function_boundary_abi)
        Rewrite(scope).apply(plans)

    def is_proved_on_a_copy(plan: Callable[[Scope], list[Plan]]) -> bool:
        if untouched is None or gaps is None:
            return False
        try:
            trial = scope_of(untouched.on_copy())
            rewrite(trial, plan(trial))
        except Refusal:
            return False
        trial.context.commit()
        return is_complete(trial.context, trial.context.check(), gaps)

    context.refuse_unknown_ops()
    free_after_pending_work(context)
    is_needed, gaps = find_needs(context, verify_bounds)
    if not is_needed:
        return
    # Plans that guess are tried on a copy, which is of use only if the checker could decide the input.
    untouched = context.on_copy() if gaps and gaps.is_decided else None
    scope, is_proved = scope_of(context), False
    # Where the input may free a leaking buffer, the way that changes the least comes first.
    for plan in (_plan_trusting_guards, _plan, _plan_following_frees):
        plans = plan(scope)
        if not _doubts(plans) or (is_proved := is_proved_on_a_copy(plan)):
            break
    else:
        scope.take_over_frees(_doubts(plans))
        plans = _plan_following_frees(scope)
    rewrite(scope, plans)
    if gaps and not is_proved:
        _confirm(scope, plans, gaps)


def _confirm(scope: Scope, plans: list[Plan], gaps: Gaps) -> None:
    """Refuse if the result has a fault, or rests on a guess or a dropped free and is not proved safe."""
    context = scope.context
    context.commit()
    checked = context.check()
    guesses = (op for plan in plans for op in (*plan.doubtful_frees, *plan.doubtful_addresses))
    doubt = next(chain(guesses, scope.dropped_frees), None)
    if doubt and not is_complete(context, checked, gaps):
        message = f"a buffer may leak on some paths, and what '{doubt.name}' does with it cannot be followed"
        raise context.refusal(doubt, message)
    refuse_faults(context, checked.faults, why="it cannot add the missing frees without this fault")


def _doubts(plans: list[Plan]) -> dict[Op, list[Value]]:
    doubts: dict[Op, list[Value]] = {}
    for plan in plans:
        for op, owners in plan.doubtful_frees.items():
            doubts.setdefault(op, []).extend(owners)
    return doubts


def _plan_trusting_guards(scope: Scope) -> list[Plan]:
    scope.trusts_guards = scope.input_has_frees
    plans = _plan(scope)
    scope.trusts_guards = False
    return plans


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
